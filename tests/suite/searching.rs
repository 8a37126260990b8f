//! The search engine, beside brute force on toy models. It must find all that can happen, and no more.

mod brute_force;
mod toy;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use brokerlab::engine::Event;
use brokerlab::engine::check::{
    Assessment, Cutoff, Exploration, Faults, Judge, Limits, Merging, Problem, Properties,
    Reductions, Schedule, Search, Strategy,
};
use brokerlab::engine::simulate::{Draws, Guide, Simulation};
use brokerlab::kernel::{Delay, Lineage, NodeId, Observer, Time};
use brute_force::Runs;
use toy::{CLIENTS, Harm, History, Mind, Node, PLATFORM, SERVER, Talk, Timer, Toy};

/// Whether the node is the server, and its history.
type Story = (bool, History);

/// The server's history stays shorter than it may be, for ever.
const STUCK: Properties = 1 << 7;
/// Keeps a search going to the end, where there are no goals.
const NEVER_BROKEN: Properties = 1;

/// Which reductions a search may make.
#[derive(Clone, Copy, Debug)]
struct Savings {
    twins: bool,
    ties: bool,
}

const NONE: Savings = Savings { twins: false, ties: false };
const BOTH: Savings = Savings { twins: true, ties: true };

fn story(mind: &Mind) -> Story {
    (mind.id == SERVER, mind.history.clone())
}

fn tells(mind: &Mind, (is_server, history): &Story) -> bool {
    (mind.id == SERVER) == *is_server && mind.history.starts_with(history)
}

fn stories<'a>(states: impl IntoIterator<Item = &'a Vec<History>>) -> BTreeSet<Story> {
    let of_state = |histories: &'a Vec<History>| {
        (0..).zip(histories).map(|(id, history)| (NodeId(id) == SERVER, history.clone()))
    };
    states.into_iter().flat_map(of_state).collect()
}

/// Property `n` is broken once a node has lived through goal `n`.
struct Watcher<'a> {
    toy: &'a Toy,
    goals: &'a [Story],
    seen: &'a Mutex<BTreeSet<Vec<History>>>,
}

impl Judge<Toy> for Watcher<'_> {
    type Summary = ();

    fn first_summary(&self) {}

    fn record(&self, _: &mut (), _: &Mind) {}

    fn assess<'a>(
        &self,
        _: &(),
        nodes: &[&Node],
        _: impl Iterator<Item = (NodeId, &'a ())>,
    ) -> Assessment {
        self.seen
            .lock()
            .unwrap()
            .insert(nodes.iter().map(|node| node.mind.history.clone()).collect());
        let is_met = |goal| nodes.iter().any(|node| tells(&node.mind, goal));
        let is_short = nodes[SERVER.index()].mind.history.len() < self.toy.depths[0];
        Assessment {
            broken: (0..).zip(self.goals).map(|(bit, goal)| u8::from(is_met(goal)) << bit).sum(),
            unsettled: if is_short { STUCK } else { 0 },
            at_stake: !0,
        }
    }
}

/// Also gives the histories of all nodes in each state that was met.
fn search<T>(
    toy: &Toy,
    goals: &[Story],
    savings: Savings,
    act: impl FnOnce(&mut Search<Toy, Watcher>) -> T,
) -> (T, BTreeSet<Vec<History>>) {
    let strike = |&(harm, node)| Event::timer(PLATFORM, Timer::Strike(harm, node));
    let faults = &Faults {
        most: toy.most_faults,
        any_moment: toy.harms.iter().map(strike).collect(),
        lose_packets: toy.loses_packets,
        throttle: toy.throttles,
    };
    let reductions = &Reductions::<Toy> {
        twins: Vec::from_iter(savings.twins.then(|| CLIENTS.into())),
        circle: Box::new(move |event| {
            Some(event.node).filter(|&node| savings.ties && node != PLATFORM)
        }),
    };
    let seen = Mutex::default();
    let judge = Watcher { toy, goals, seen: &seen };
    let result = act(&mut Search::new(Problem { model: toy, judge, faults, reductions }));
    (result, seen.into_inner().unwrap())
}

fn ample() -> Limits {
    Limits { deadline: Instant::now() + Duration::from_secs(600), bytes: 1 << 30, states: 200_000 }
}

fn explore(
    toy: &Toy,
    merging: Merging,
    savings: Savings,
    limits: Limits,
) -> (Exploration, BTreeSet<Vec<History>>) {
    search(toy, &[], savings, |search| {
        let (strategy, told) = (Strategy::breadth_first(merging), AtomicU64::new(0));
        let progress = &|states| _ = told.fetch_add(states, Ordering::Relaxed);
        let found = search.explore(NEVER_BROKEN, strategy, &limits, &mut |_, _| false, progress);
        assert_eq!(told.into_inner(), found.states);
        found
    })
}

/// The first so many toys that brute force can finish, with their runs.
fn toys(count: usize) -> impl Iterator<Item = (Toy, Runs)> {
    (0..).map(Toy::new).filter_map(|toy| Runs::of(&toy, 1500).map(|runs| (toy, runs))).take(count)
}

fn histories(runs: &Runs) -> BTreeSet<Vec<History>> {
    runs.states
        .iter()
        .map(|state| state.minds.iter().map(|mind| mind.history.clone()).collect())
        .collect()
}

#[test]
fn exact_searches_reach_what_brute_force_does_and_coarse_ones_no_less() {
    let mut totals = [0; 4];
    for (toy, runs) in toys(120) {
        let real = histories(&runs);
        let mergings = [Merging::Hull, Merging::HullByOrder, Merging::Containment, Merging::None];
        for (merging, total) in mergings.into_iter().zip(&mut totals) {
            let (found, seen) = explore(&toy, merging, NONE, ample());
            assert_eq!((found.cutoff, found.doubted), (None, 0));
            let is_exact = matches!(merging, Merging::Containment | Merging::None);
            assert!(
                if is_exact { seen == real } else { seen.is_superset(&real) },
                "{merging:?} {toy:?}"
            );
            *total += found.states;
        }
    }
    let [hull, by_order, containment, unmerged] = totals;
    assert!(hull < by_order.min(containment) && by_order.max(containment) < unmerged, "{totals:?}");
}

/// Few random toys are small enough with two faults that meet.
#[test]
fn a_paused_server_learns_which_of_its_waiting_packets_have_lost_their_sender() {
    let harms = vec![(Harm::Pause, SERVER), (Harm::Crash, CLIENTS[0]), (Harm::Crash, CLIENTS[1])];
    let struck = |seed| {
        let mut toy = Toy::new(seed);
        (toy.depths, toy.tick, toy.most_faults, toy.harms) = ([3, 1], None, 2, harms.clone());
        Runs::of(&toy, 6000).map(|runs| (toy, runs))
    };
    for (toy, runs) in (0..).filter_map(struck).take(20) {
        assert!(
            explore(&toy, Merging::Containment, NONE, ample()).1 == histories(&runs),
            "{toy:?}"
        );
    }
}

#[test]
fn reductions_leave_states_out_but_nothing_that_can_befall_a_node() {
    let mut totals = [0; 2];
    for (toy, runs) in toys(150) {
        let [(plain, _), (reduced, seen)] =
            [NONE, BOTH].map(|savings| explore(&toy, Merging::Containment, savings, ample()));
        assert!(stories(&seen) == stories(&histories(&runs)), "{toy:?}");
        totals = [totals[0] + plain.states, totals[1] + reduced.states];
    }
    // Twins alone would nearly halve the states if they were never alike again.
    assert!(totals[1] < totals[0] * 9 / 10, "{totals:?}");
}

/// Three timers are due at once, so a state is the set of those that have fired.
#[test]
fn each_reduction_leaves_out_just_what_it_may() {
    let [twins, ties] = [Savings { twins: true, ..NONE }, Savings { ties: true, ..NONE }];
    let states = |savings, change: fn(&mut Toy)| {
        let mut toy = Toy::plain((0, 0));
        change(&mut toy);
        explore(&toy, Merging::None, savings, ample()).0.states
    };
    assert_eq!(states(NONE, |_| {}), 8);
    // The second client never goes before the first.
    assert_eq!(states(twins, |_| {}), 6);
    assert_eq!(states(ties, |_| {}), 4);
    // A fault could strike between the ties, and so could a packet that takes no time.
    assert_eq!(states(ties, |toy| toy.most_faults = 1), 8);
    assert_eq!(states(ties, |toy| toy.latency = Delay::ZERO), 8);
    // Before they are due, any can be the first. The other two then follow in one order.
    assert_eq!(states(ties, |toy| toy.only_timer = Some((1, 1))), 1 + 3 + 2 + 1);
}

/// Going round the cycle until they are due would take a million steps.
#[test]
fn far_timers_beside_a_cycle_are_reached_in_few_steps() {
    let mut toy = Toy::plain((1_000_000, 2_000_000));
    toy.tick = Some((1, 2));
    let (found, seen) = explore(&toy, Merging::Hull, NONE, Limits { states: 500, ..ample() });
    let both_clients_fired =
        |histories: &Vec<History>| histories[2..].iter().all(|history| history.len() == 2);
    assert!(found.cutoff.is_none() && seen.iter().any(both_clients_fired));
}

/// An offer costs a simulated run, and a state beyond the goal is of no use.
#[test]
fn a_search_offers_few_runs_and_ends_where_nothing_is_left_to_decide() {
    let mut most = 0;
    for (toy, runs) in toys(40) {
        let (goals, mut offers) = (goals(&toy, &runs).0, 0);
        let confirm = &mut |property, _: &Schedule<Toy>| {
            assert_eq!(property, 1);
            offers += 1;
            false
        };
        let strategy = Strategy::breadth_first(Merging::None);
        search(&toy, &goals, NONE, |search| {
            search.explore(1, strategy, &ample(), confirm, &|_| {})
        });
        most = most.max(offers);
    }
    assert_eq!(most, 40);
    let (toy, started) = (Toy::plain((0, 0)), [(true, History::new())]);
    let (found, _) = search(&toy, &started, NONE, |search| {
        search.explore(
            1,
            Strategy::breadth_first(Merging::None),
            &ample(),
            &mut |_, _| false,
            &|_| {},
        )
    });
    assert_eq!((found.states, found.doubted), (1, 1));
}

struct Minds(Vec<Mind>);

impl Observer<Talk> for Minds {
    fn record(&mut self, _: Time, _: NodeId, mind: Mind) {
        self.0.push(mind);
    }

    fn fork(&mut self, _: Time, _: NodeId, _: Mind) -> Lineage {
        Lineage::default()
    }

    fn progress(&self) -> u64 {
        0
    }
}

/// Whether the simulator, given nothing but the schedule's draws and strikes, meets the goal.
fn replays(toy: &Toy, schedule: &Schedule<Toy>, goal: &Story) -> bool {
    let mut struck = toy.clone();
    struck.strikes = schedule.strikes.clone();
    schedule.draws(&struck, &mut Minds(Vec::new()), |one, other| one == other).is_some_and(
        |draws| {
            let (guide, mut minds) = (&mut Guide::new(&draws), Minds(Vec::new()));
            Simulation::new(
                &struck,
                guide as &mut dyn Draws,
                &mut minds as &mut dyn Observer<Talk>,
            )
            .run(Time(500));
            minds.0.iter().any(|mind| story(mind) == *goal)
        },
    )
}

/// Up to four of the longest stories that can happen, then those that only merged timings allow.
fn goals(toy: &Toy, runs: &Runs) -> (Vec<Story>, Properties) {
    let real = stories(&histories(runs));
    let mut goals = Vec::from_iter(real.iter().filter(|(_, history)| !history.is_empty()).cloned());
    goals.sort_by_key(|(_, history)| std::cmp::Reverse(history.len()));
    goals.truncate(4);
    let possible = (1 << goals.len()) - 1;
    goals.extend(
        stories(&explore(toy, Merging::Hull, BOTH, ample()).1).difference(&real).take(3).cloned(),
    );
    (goals, possible)
}

#[test]
fn what_can_happen_is_shown_by_a_real_run_and_the_rest_is_proved_not_to() {
    let mut illusions = 0;
    for (toy, runs) in toys(200) {
        let (goals, possible) = goals(&toy, &runs);
        illusions += goals.len() - possible.count_ones() as usize;
        let confirm = &mut |property: Properties, schedule: &Schedule<Toy>| {
            assert!(replays(&toy, schedule, &goals[property.ilog2() as usize]), "{toy:?}");
            true
        };
        let (found, _) =
            search(&toy, &goals, BOTH, |search| search.decide(!STUCK, &ample(), confirm, &|_| {}));
        assert_eq!((found.broken, found.doubted), (possible, 0), "{toy:?}");
        let (found, _) = search(&toy, &goals, BOTH, |search| {
            search.decide(!STUCK, &ample(), &mut |_, _| false, &|_| {})
        });
        assert_eq!((found.broken, found.doubted), (0, possible), "unconfirmed {toy:?}");
    }
    assert!(illusions >= 10, "{illusions} are too few to test the finer searches");
}

/// Every story is a goal, since few of the longest depend on a timer that stood still.
#[test]
fn a_run_with_a_pause_replays_at_the_times_that_the_search_found() {
    let paused = |seed| {
        let mut toy = Toy::new(seed);
        (toy.tick, toy.most_faults) = (None, 1);
        toy.harms = vec![(Harm::Pause, SERVER), (Harm::Pause, CLIENTS[0])];
        Runs::of(&toy, 1500).map(|runs| (toy, runs))
    };
    for (toy, runs) in (0..).filter_map(paused).take(30) {
        let real =
            stories(&histories(&runs)).into_iter().filter(|(_, history)| !history.is_empty());
        for goals in Vec::from_iter(real).chunks(7) {
            let confirm = &mut |property: Properties, schedule: &Schedule<Toy>| {
                assert!(replays(&toy, schedule, &goals[property.ilog2() as usize]), "{toy:?}");
                true
            };
            let (found, _) = search(&toy, goals, NONE, |search| {
                search.decide(!STUCK, &ample(), confirm, &|_| {})
            });
            assert_eq!(found.broken.count_ones() as usize, goals.len(), "{toy:?}");
        }
    }
}

#[test]
fn a_run_that_never_settles_is_found_at_a_dead_end_and_on_a_cycle() {
    let mut kinds = BTreeSet::new();
    for (toy, runs) in toys(200) {
        let can_stay =
            runs.can_stay(|state| state.minds[SERVER.index()].history.len() < toy.depths[0]);
        let (found, _) = search(&toy, &[], BOTH, |search| {
            search.decide(STUCK, &ample(), &mut |_, _| false, &|_| {})
        });
        assert_eq!(found.doubted == STUCK, can_stay, "{toy:?}");
        assert!(!can_stay || (found.endless == STUCK) == toy.tick.is_some(), "{toy:?}");
        let mut is_confirmed = false;
        let confirm = &mut |_, _: &Schedule<Toy>| {
            assert!(!is_confirmed, "one run is enough: {toy:?}");
            is_confirmed = can_stay;
            can_stay
        };
        let (found, _) =
            search(&toy, &[], BOTH, |search| search.decide(STUCK, &ample(), confirm, &|_| {}));
        assert_eq!((found.broken == STUCK, found.doubted), (can_stay, 0), "{toy:?}");
        kinds.insert((toy.tick.is_some(), can_stay));
    }
    assert_eq!(kinds.len(), 4);
}

#[test]
fn walks_find_most_of_what_can_happen_and_offer_only_real_runs() {
    let (mut found, mut all) = (0, 0);
    for (toy, runs) in toys(40).filter(|(toy, _)| toy.tick.is_none()) {
        let (goals, possible) = goals(&toy, &runs);
        let confirm = &mut |property: Properties, schedule: &Schedule<Toy>| {
            assert!(replays(&toy, schedule, &goals[property.ilog2() as usize]), "{toy:?}");
            true
        };
        let (broken, _) = search(&toy, &goals, BOTH, |search| search.walk(!STUCK, confirm));
        assert_eq!(broken & !possible, 0, "{toy:?}");
        (found, all) = (found + broken.count_ones(), all + possible.count_ones());
    }
    assert!(found * 10 >= all * 8, "{found} of {all}");
}

#[test]
fn each_limit_stops_a_search_that_is_over_it_and_no_other() {
    let states = |toy: &Toy| {
        explore(toy, Merging::None, NONE, Limits { states: 20_000, ..ample() }).0.states
    };
    let (toy, states) = (0..)
        .map(Toy::new)
        .map(|toy| (states(&toy) as usize, toy))
        .find_map(|(states, toy)| (5000..15_000).contains(&states).then_some((toy, states)))
        .unwrap();
    // A state takes at least its fingerprint, its events and its parent, and far less than 3 KB.
    let cases = [
        (Limits { states: states / 2, ..ample() }, Some(Cutoff::States)),
        (Limits { states: states + 1, ..ample() }, None),
        (Limits { bytes: states * 32, ..ample() }, Some(Cutoff::Memory)),
        (Limits { bytes: states * 3000, ..ample() }, None),
        (Limits { deadline: Instant::now(), ..ample() }, Some(Cutoff::Time)),
    ];
    for (limits, cutoff) in cases {
        let (found, _) = explore(&toy, Merging::None, NONE, limits);
        assert_eq!((found.cutoff, found.doubted != 0), (cutoff, cutoff.is_some()));
    }
}

use super::bench::{Bench, FEED, answer};
use brokerlab::design::Linger;
use brokerlab::kernel::Unseen;
use brokerlab::protocol::{
    Answer, Body, Call, Cause, Fact, Fetch, Owner, Position, Posting, Replay, Signal, Swap,
};

pub fn hub(partitions: u16) -> Bench {
    Bench::new(&format!(
        "producer.api = {{ to = 'h', messages = 1 }}\nevent_hub.h.partitions = {partitions}\nconsumer.w.from = 'h'"
    ))
}

fn from_the_start() -> Fetch {
    Fetch {
        feed: FEED,
        partition: 0,
        from: Position::At(0),
        most: 1,
        open: true,
        epoch: Some(0),
        linger: Linger::default(),
        prefetch: (0, false),
        replay: Unseen::default(),
    }
}

impl Bench {
    /// Says whether the reader is connected, and waits for an event.
    fn opens(&mut self, client: usize, epoch: Option<u8>) -> bool {
        self.fetch(client, Fetch { epoch, ..from_the_start() }).is_none()
    }

    fn fetch(&mut self, client: usize, fetch: Fetch) -> Option<Body> {
        self.ask(self.client(client), self.service(0), Call::Fetch(0), Body::Fetch(fetch))
    }

    /// Publishes an event, and says which of the first seven clients get it.
    fn readers(&mut self) -> Vec<usize> {
        self.publish(0, 0, Posting::Plain);
        (0..7)
            .filter(|&client| {
                matches!(self.reply_to(self.client(client)), Some(Body::Events { .. }))
            })
            .collect()
    }

    pub fn ask_store(&mut self, client: usize, body: Body) -> Body {
        self.ask(self.client(client), self.plan().store_node(0), Call::Balance, body).unwrap()
    }

    pub fn owners(&mut self, client: usize) -> Vec<Option<usize>> {
        let Body::Owners(owners) = self.ask_store(client, Body::ListOwners { feed: FEED }) else {
            panic!("no listing")
        };
        let number = |owner| (0..8).find(|&client| owner == Owner::Live(self.client(client)));
        owners.iter().map(|owner| owner.and_then(number)).collect()
    }

    pub fn swaps(&mut self, client: usize, swap: Swap, partition: u16) -> bool {
        self.ask_store(client, Body::Swap { feed: FEED, swap, partitions: [partition].into() })
            == Body::Swapped([partition].into())
    }
}

#[test]
fn eh_c8_an_equal_epoch_wins_and_a_lower_one_is_refused() {
    let mut bench = hub(1);
    let opened = [(0, Some(1)), (1, Some(1)), (2, Some(0)), (3, None)]
        .map(|(client, epoch)| bench.opens(client, epoch));
    assert_eq!(opened, [true, true, false, false]);
    assert_eq!(bench.reply_to(bench.client(0)), answer(Answer::Disconnected));
    assert_eq!(bench.readers(), [1]);
}

#[test]
fn eh_c9_five_readers_share_a_partition_until_one_has_an_epoch() {
    let five_readers = || {
        let mut bench = hub(1);
        assert_eq!(
            [0, 1, 2, 3, 4, 5].map(|client| bench.opens(client, None)),
            [true, true, true, true, true, false]
        );
        bench
    };
    assert_eq!(five_readers().readers(), [0, 1, 2, 3, 4]);
    let mut bench = five_readers();
    assert!(bench.opens(6, Some(0)));
    for client in 0..5 {
        assert_eq!(bench.reply_to(bench.client(client)), answer(Answer::Disconnected));
    }
    assert_eq!(bench.readers(), [6]);
}

#[test]
fn eh_c12_of_two_claims_on_one_listing_the_first_wins() {
    let mut bench = hub(1);
    assert_eq!([bench.owners(0), bench.owners(1)], [[None], [None]]);
    assert_eq!([0, 1].map(|client| bench.swaps(client, Swap::Claim, 0)), [true, false]);
    assert_eq!(bench.owners(1), [Some(0)]);
}

/// The old reader began after a crash, which has nothing to do with this repeat.
#[test]
fn what_a_displaced_reader_had_prefetched_is_repeated_because_the_partition_moved() {
    let mut bench = hub(1);
    (0..2).for_each(|_| _ = bench.publish(0, 0, Posting::Plain));
    let replay = Unseen(Replay { cause: Cause::CrashBeforeCheckpoint, ..Replay::default() });
    let old = Fetch { prefetch: (5, true), replay, ..from_the_start() };
    bench.fetch(0, old);
    bench.fetch(1, Fetch { from: Position::At(1), ..from_the_start() });
    bench.fetch(0, Fetch { from: Position::At(1), open: false, ..old });
    let causes = bench.facts().iter().filter_map(|(_, fact)| match fact {
        Fact::Repeated { cause, .. } => Some(*cause),
        _ => None,
    });
    assert_eq!(Vec::from_iter(causes), [Cause::PartitionMoved]);
    // That was all it had.
    assert_eq!(
        bench.fetch(0, Fetch { from: Position::At(2), open: false, ..old }),
        answer(Answer::Disconnected)
    );
}

#[test]
fn a_death_voids_the_listing_of_the_dead_and_of_nobody_else() {
    let mut bench = hub(1);
    assert_eq!([bench.owners(0), bench.owners(1)], [[None], [None]]);
    bench.signal(bench.plan().store_node(0), Signal::Closed(bench.client(0)));
    assert_eq!([0, 1].map(|client| bench.swaps(client, Swap::Claim, 0)), [false, true]);
}

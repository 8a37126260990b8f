use super::bench::{Bench, FEED, OK, answer, leases};
use brokerlab::kernel::Time;
use brokerlab::protocol::{Answer, Body, Call, Lease, Posting, Settlement};

/// The messages of each producer. The first are kept for a week, and the others as its name says.
pub const MESSAGES_EACH: u32 = 100;
const THREE_SECONDS: u32 = MESSAGES_EACH;
const FIVE_SECONDS: u32 = 2 * MESSAGES_EACH;

pub fn queue() -> Bench {
    Bench::new(&format!(
        "producer.week = {{ to = 'q', messages = {MESSAGES_EACH} }}\n\
         producer.three_seconds = {{ to = 'q', messages = {MESSAGES_EACH}, ttl = '3s' }}\n\
         producer.five_seconds = {{ to = 'q', messages = {MESSAGES_EACH}, ttl = '5s' }}\n\
         storage_queue.q = {{}}\nconsumer.w.from = 'q'"
    ))
}

impl Bench {
    fn ask_queue(&mut self, body: Body) -> Option<Body> {
        self.ask(self.client(0), self.service(0), Call::Job(0), body)
    }

    pub fn put(&mut self, message: u32, hidden: u64) -> Option<Body> {
        self.publish(0, message, Posting::after((hidden > 0).then(|| Time::seconds(hidden))))
    }

    pub fn get(&mut self, hidden: u64) -> Vec<Lease> {
        leases(self.ask_queue(Body::Get {
            feed: FEED,
            most: 32,
            hide_for: Some(Time::seconds(hidden)),
        }))
    }

    pub fn peek(&mut self) -> Vec<u32> {
        let Some(Body::Found(messages)) =
            self.ask_queue(Body::Get { feed: FEED, most: 32, hide_for: None })
        else {
            panic!("a peek failed")
        };
        messages.iter().map(|message| message.0).collect()
    }

    pub fn update(&mut self, lease: Lease, hidden: u64) -> Option<Lease> {
        match self.ask_queue(Body::Hide { feed: FEED, lease, time: Time::seconds(hidden) }) {
            Some(Body::Leases(renewed)) => Some(renewed[0]),
            _ => None,
        }
    }

    pub fn deletes(&mut self, lease: Lease) -> bool {
        self.settle(0, lease, Settlement::Complete) == OK
    }
}

fn holding(message: u32, hidden: u64) -> (Bench, Lease) {
    let mut bench = queue();
    bench.put(message, 0);
    let lease = bench.get(hidden)[0];
    (bench, lease)
}

#[test]
fn sq_c1_a_receipt_outlives_the_visibility_timeout() {
    let (mut bench, lease) = holding(0, 2);
    assert_eq!(lease.delivery, 1);
    assert_eq!((bench.at(1).get(2), bench.peek()), (vec![], vec![]));
    assert_eq!(bench.at(3).peek(), [0]);
    assert_eq!([bench.deletes(lease), bench.deletes(lease)], [true, false]);
}

#[test]
fn sq_c2_the_next_get_kills_a_receipt() {
    let (mut bench, first) = holding(0, 2);
    let second = bench.at(3).get(2)[0];
    assert_eq!((second.delivery, bench.deletes(first), bench.deletes(second)), (2, false, true));
}

/// Bodies are not modelled, so the update only hides.
#[test]
fn sq_c3_an_update_kills_a_receipt_and_counts_nothing() {
    let (mut bench, first) = holding(0, 2);
    assert!(bench.at(1).update(first, 4).is_some());
    assert_eq!((bench.at(3).get(2), bench.deletes(first)), (vec![], false));
    assert_eq!(bench.at(6).get(2)[0].delivery, 2);
}

#[test]
fn sq_c4_a_message_expires_while_it_is_hidden() {
    let (mut bench, lease) = holding(THREE_SECONDS, 10);
    assert_eq!((bench.at(4).deletes(lease), bench.at(11).peek()), (false, vec![]));
}

#[test]
fn sq_c5_a_put_is_never_deduplicated_but_can_be_refused() {
    let mut bench = queue();
    assert_eq!([bench.put(0, 0), bench.put(0, 0)], [OK, OK]);
    assert_eq!(bench.put(FIVE_SECONDS, 10), answer(Answer::Invalid));
    assert_eq!(bench.peek(), [0, 0]);
    // A scenario that leads so large a message to the queue is refused, so it is meant for another.
    let mut bench = Bench::new(
        "producer.api = { to = 'b', messages = 1, size = '65537B' }\n\
         service_bus.b = {}\nstorage_queue.q = {}\nconsumer.w.from = 'b'",
    );
    assert_eq!(bench.publish(1, 0, Posting::Plain), answer(Answer::TooLarge));
}

#[test]
fn the_oldest_message_may_be_passed_over_but_only_for_another() {
    let mut bench = Bench::new(
        "producer.api = { to = 'q', messages = 2, keys = 1 }\nstorage_queue.q = {}\nconsumer.w.from = 'q'",
    );
    bench.turn_unlucky();
    for (message, seen) in [(0, [0]), (1, [1])] {
        bench.put(message, 0);
        assert_eq!(bench.peek(), seen);
    }
}

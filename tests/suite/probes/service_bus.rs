use super::bench::{Bench, FEED, OK, answer, leases};
use brokerlab::design::Linger;
use brokerlab::kernel::NodeId;
use brokerlab::protocol::{Answer, Body, Call, Lease, Posting, Receive, Settlement, Signal, Wish};

impl Bench {
    pub fn receive(&mut self, client: usize) -> Option<Lease> {
        self.receive_as(self.client(client))
    }

    fn receive_as(&mut self, client: NodeId) -> Option<Lease> {
        let receive = Receive {
            feed: FEED,
            most: 1,
            delete: false,
            wish: Wish::Any,
            linger: Linger::default(),
        };
        leases(self.ask(client, self.service(0), Call::Receive(0), Body::Receive(receive))).pop()
    }

    pub fn settle(&mut self, client: usize, lease: Lease, how: Settlement) -> Option<Body> {
        self.ask(
            self.client(client),
            self.service(0),
            Call::Settle(0),
            Body::Settle { feed: FEED, how, leases: [lease].into() },
        )
    }
}

fn holding_one(settings: &str) -> (Bench, Lease) {
    let mut bench = Bench::new(&format!(
        "producer.api = {{ to = 'q', messages = 1, keys = 1 }}\nservice_bus.q = {{ {settings} }}\nconsumer.w.from = 'q'"
    ));
    bench.publish(0, 0, Posting::Plain);
    let lease = bench.receive(0).unwrap();
    (bench, lease)
}

#[test]
fn sb_c15_closing_a_session_counts_no_delivery() {
    let (mut bench, first) = holding_one("sessions = true");
    let (client, queue) = (bench.client(0), bench.service(0));
    assert_eq!(
        bench.at(5).ask(
            client,
            queue,
            Call::CloseSession(0),
            Body::CloseSession { feed: FEED, key: 0 }
        ),
        OK
    );
    assert_eq!([first.delivery, bench.receive(1).unwrap().delivery], [1, 1]);
    assert_eq!(bench.settle(0, first, Settlement::Complete), answer(Answer::LockLost));
}

#[test]
fn sb_10_nothing_works_with_a_lost_lock() {
    let (mut bench, stale) = holding_one("");
    let current = bench.at(61).receive(1).unwrap();
    for how in
        [Settlement::Complete, Settlement::Abandon, Settlement::Defer, Settlement::DeadLetter]
    {
        assert_eq!(bench.settle(0, stale, how), answer(Answer::LockLost), "{how:?}");
    }
    let renewal = Body::Renew { feed: FEED, session: None, leases: [stale].into() };
    assert_eq!(
        bench.ask(bench.client(0), bench.service(0), Call::Renew { slot: 0, lock: 0 }, renewal),
        answer(Answer::LockLost)
    );
    assert_eq!(bench.settle(1, current, Settlement::Complete), OK);
}

#[test]
fn a_receive_whose_sender_has_died_locks_nothing() {
    let (mut bench, first) = holding_one("");
    bench.settle(0, first, Settlement::Abandon);
    assert_eq!(bench.receive_as(NodeId::GONE), None);
    assert_eq!(bench.receive(1).map(|lease| lease.delivery), Some(2));
}

#[test]
fn a_session_cannot_be_closed_during_an_outage() {
    let (mut bench, lease) = holding_one("sessions = true");
    let (client, queue) = (bench.client(0), bench.service(0));
    let outage = |begins| Signal::Outage { begins, dead_letters: false };
    bench.signal(queue, outage(true));
    let close = Body::CloseSession { feed: FEED, key: 0 };
    assert_eq!(bench.ask(client, queue, Call::CloseSession(0), close), answer(Answer::Unavailable));
    bench.signal(queue, outage(false));
    assert_eq!(bench.settle(0, lease, Settlement::Complete), OK);
}

#[test]
fn a_batch_that_waits_to_fill_leaves_early_only_when_its_own_receiver_withdraws() {
    let (mut bench, first) = holding_one("");
    bench.settle(0, first, Settlement::Abandon);
    let (waiter, other, queue) = (bench.client(0), bench.client(1), bench.service(0));
    let linger = Linger { least: 2, wait_millis: 10_000 };
    let receive = Receive { feed: FEED, most: 2, delete: false, wish: Wish::Any, linger };
    assert_eq!(bench.ask(waiter, queue, Call::Receive(0), Body::Receive(receive)), None);
    let withdraw = || Body::Withdraw { feed: FEED, partition: 0 };
    bench.ask(other, queue, Call::Receive(0), withdraw());
    assert_eq!(bench.reply_to(waiter), None);
    assert_eq!(leases(bench.ask(waiter, queue, Call::Receive(0), withdraw())).len(), 1);
}

//! Valid scenarios at random: chains of services, with every tier, host, SDK, step and fault.

mod consumers;
mod services;

use std::fmt::Write;

use proptest::prelude::*;
use services::{Kind, Service};

/// What kind of design is written, and so what can be expected of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Temper {
    #[default]
    Any,
    /// Every fault ends, and every handler succeeds sooner or later.
    Recovers,
    /// Queues with locks and without expiry, whose handlers do their duty before they settle.
    Careful,
    /// No faults, no failures, no repeats, and a load within every limit.
    Calm,
}

impl Temper {
    /// No key, value or step that has one of these words is written.
    fn shunned(self) -> &'static str {
        match self {
            Self::Any => "",
            // Dead letters or one large message can keep a small queue full for good.
            Self::Recovers => "max_size",
            Self::Careful => {
                "ttl receive_and_delete ack on_error skip_if_written defer per_replica respond"
            }
            Self::Calm => {
                "loss throw crash dead_letter defer 'log' publish_twice rules latest ttl retention \
                 lock_duration visibility_timeout sessions partitioned size pace latency '15s' \
                 autoscale max_concurrent rate_limit dataverse max_waiting max_attempts \
                 per_second throughput_unit"
            }
        }
    }
}

/// Spends a list of numbers on decisions. Zero is always the plainest, so failures shrink well.
#[derive(Default)]
struct Author {
    numbers: std::vec::IntoIter<u8>,
    text: String,
    temper: Temper,
    /// Leaves out whatever can keep a message waiting for good.
    recovers: bool,
    /// What faults can strike.
    consumers: Vec<String>,
    facilities: Vec<String>,
}

impl Author {
    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[usize::from(self.numbers.next().unwrap_or(0)) % options.len()].clone()
    }

    /// One of `mild`, or of `harsh` too unless the design has to recover.
    fn pick_either<'a>(&mut self, mild: &[&'a str], harsh: &[&'a str]) -> &'a str {
        let mut options = [mild, if self.recovers { &[] } else { harsh }].concat();
        options.retain(|option| self.allows(option));
        self.pick(&options)
    }

    fn allows(&self, text: &str) -> bool {
        !self.temper.shunned().split_whitespace().any(|word| text.contains(word))
    }

    fn sometimes(&mut self) -> bool {
        self.pick(&[false, false, true])
    }

    fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.text, "{}", line.as_ref()).unwrap();
    }

    fn maybe(&mut self, key: &str, values: &[&str]) -> bool {
        let (wanted, value) = (self.sometimes(), self.pick(values));
        let line = Some(format!("{key} = {value}")).filter(|line| wanted && self.allows(line));
        line.map(|line| self.line(line)).is_some()
    }

    /// For keys that would crowd the others out.
    fn seldom(&mut self, key: &str, values: &[&str]) -> bool {
        self.sometimes() && self.maybe(key, values)
    }

    fn producer(&mut self, chain: &[Service]) {
        let (first, messages) = (&chain[0], self.pick(&[2, 5, 30]));
        self.line(format!("[producer.api]\nto = 's0'\nmessages = {messages}"));
        self.line("properties = { kind = ['card', 'cash'], amount = [5, 50] }");
        if chain.iter().any(|service| service.sessions) {
            self.line("keys = 3");
        } else if !self.sometimes() {
            self.line("keys = 3");
            self.seldom("send_key", &["false"]);
            self.seldom("key_prefix", &["'é-'"]);
        }
        if self.maybe("rate", &["'5/s'", "'10/min'"]) {
            self.maybe("arrivals", &["'even'"]);
        } else if !self.seldom("schedule", &["['0s', '40s']"]) {
            self.seldom("over", &["'2m'"]);
        }
        self.maybe("stable_id", &["true"]);
        self.maybe("publish_twice", &["'20%'"]);
        self.seldom("size", &["'60KB'"]);
        let sdks = ["dotnet", "java", "js", "python", "kafka"];
        let sdk = self.pick(&sdks[..4 + usize::from(first.has_kafka())]);
        self.line(format!("sdk = '{sdk}'"));
        if first.kind != Kind::Storage && self.maybe("batch", &["3", "8"]) {
            self.maybe("max_wait", &["'0s'", "'20s'"]);
        }
        if first.is_queue() {
            self.seldom("ttl", &["'20s'"]);
            self.seldom("delay", &["'10s'", "'45s'"]);
        } else if first.kind == Kind::Hub
            && self.maybe("buffered", &["true"])
            && !["java", "python"].contains(&sdk)
        {
            self.maybe("idempotent", &["true", "false"]);
        }
    }

    fn fault(&mut self, chain: &[Service]) {
        let consumer = self.pick(&self.consumers.clone());
        let replica = consumer.clone() + self.pick(&["", "/1", "/any"]);
        let process = self.pick(&[&*replica, &*replica, "api"]).to_owned();
        let verb = self.pick(&[
            "crash",
            "stop",
            "pause",
            "isolate",
            "outage",
            "lose_reply",
            "scale",
            "deploy",
        ]);
        let growing = chain
            .iter()
            .find(|service| service.can_grow())
            .filter(|_| verb == "scale" && !self.recovers);
        let facility = self.pick(&self.facilities.clone());
        let target = match verb {
            "pause" => &replica,
            "outage" => &facility,
            "scale" | "deploy" => growing.map_or(&consumer, |hub| &hub.name),
            _ => &process,
        };
        self.line(format!("[[fault]]\n{verb} = '{target}'"));
        let when = self.pick_either(
            &["at = '0s..5s'", "at = '0s..60s'", "at = '20ms'"],
            &["every = '1m..5m'"],
        );
        self.line(when);
        let length = self.pick_either(&["'10s'", "'1s..3m'"], &["'5h'", ""]);
        if growing.is_some() {
            return self.line("partitions = 7");
        }
        if verb != "lose_reply" && !length.is_empty() {
            self.line(format!("for = {length}"));
        }
        match verb {
            "scale" => {
                let replicas = self.pick(&[3, 1, 0]);
                self.line(format!("replicas = {replicas}"));
            }
            "isolate" | "lose_reply" => _ = self.maybe("from", &[&format!("['{facility}']")]),
            "stop" => {
                self.maybe("grace", &["'0s'", "'5m'"]);
                self.maybe("status", &["403", "404"]);
            }
            _ => {}
        }
    }

    /// The other side of each assumption that is a switch.
    fn assumptions(&mut self) {
        self.line("[model]");
        self.seldom("service_bus.crash_releases_session", &["false"]);
        self.seldom("service_bus.crash_releases_lock", &["true"]);
        self.seldom("service_bus.tier.standard.credits_per_second", &["12"]);
        self.seldom("event_hubs.throughput_unit.events_in", &["5"]);
        self.seldom("event_hubs.throughput_unit.events_out", &["5"]);
        self.seldom("storage_queue.messages_per_second", &["8"]);
        self.seldom("event_grid.late_success_counts", &["false"]);
        self.seldom("event_grid.jitter", &["'10%'"]);
        self.seldom("hosts.dotnet.event_hubs.handles_prefetched", &["true"]);
        self.seldom("hosts.dotnet.event_hubs.checkpoints_on_timeout", &["true"]);
        if !self.recovers {
            self.seldom("event_hubs.refuses_expired_position", &["true"]);
        }
    }

    fn scenario(mut self) -> String {
        self.line(if self.recovers {
            "until = '3d'\n[network]"
        } else {
            "until = '6h'\n[network]"
        });
        self.maybe("loss", if self.recovers { &["'1%'"] } else { &["'1%'", "'10%'"] });
        self.facilities.push("db".into());
        let chain = self.chain();
        self.producer(&chain);
        for (position, service) in chain.iter().enumerate() {
            self.readers(service, chain.get(position + 1));
        }
        self.line("[sink.log]");
        self.maybe("idempotent", &["true"]);
        self.line("[sink.db]");
        self.maybe("latency", &["'0s..2s'"]);
        self.maybe("idempotent", &["'30s'", "true", "true"]);
        if !self.recovers {
            self.maybe("per_replica", &["true"]);
        }
        self.maybe("max_concurrent", &["1"]);
        // A reader that goes back to its checkpoint after each refusal may never get past a rate limit.
        if !(self.recovers && chain.iter().any(|service| service.kind == Kind::Hub)) {
            self.maybe("rate_limit", &["'2/s'"]);
            if self.seldom("kind", &["'dataverse'"]) {
                self.line("[model.sinks.dataverse]\nrequests = 10");
            }
        }
        self.assumptions();
        if self.temper != Temper::Calm {
            (0..self.pick(&[0, 1, 2, 3])).for_each(|_| self.fault(&chain));
        }
        if self.temper == Temper::Recovers {
            // Until a hub's retention is over, what it holds past a checkpoint counts as pending.
            self.line("[[fault]]\noutage = 'log'\nat = '7h'\nfor = '1s'");
        }
        self.text
    }
}

pub fn written(temper: Temper) -> impl Strategy<Value = String> {
    let recovers = matches!(temper, Temper::Recovers | Temper::Calm);
    prop::collection::vec(any::<u8>(), 700).prop_map(move |numbers| {
        Author { numbers: numbers.into_iter(), temper, recovers, ..Author::default() }.scenario()
    })
}

pub fn scenario() -> impl Strategy<Value = String> {
    written(Temper::Any)
}

use super::services::{Kind, Service};
use super::{Author, Temper};

const SDKS: [&str; 4] = ["dotnet", "java", "js", "python"];

/// What a handler may do besides its duty.
#[derive(Clone, Copy, Default)]
struct Powers {
    dead_letter: bool,
    defer: bool,
    transaction: bool,
    /// Nothing limits the deliveries of a dead letter, so one that always throws would spin.
    must_succeed: bool,
}

impl Author {
    pub fn readers(&mut self, service: &Service, next: Option<&Service>) {
        if !next.is_some_and(|next| next.is_fed) {
            let duty = next.map_or("write = 'db'".into(), |next| format!("send = '{}'", next.name));
            if self.pick(&[false, false, false, true]) {
                let duty = format!("call = '{}'", self.consumer(None, &duty, next));
                self.consumer(Some(service), &duty, None);
            } else {
                self.consumer(Some(service), &duty, next);
            }
        }
        let from = if self.temper == Temper::Calm {
            return;
        } else if service.has_dead_letters
            && self.temper != Temper::Careful
            && !service.from.contains('{')
            && self.sometimes()
        {
            format!("{}/$dead_letter", service.from)
        } else if service.from != service.name && self.sometimes() {
            format!("{}/b", service.name)
        } else {
            return;
        };
        let is_live = !from.contains('$');
        let (sessions, is_pushed) = (service.sessions && is_live, service.is_pushed && is_live);
        self.consumer(
            Some(&Service { from, sessions, is_pushed, ..service.clone() }),
            "write = 'log'",
            None,
        );
    }

    fn host(&mut self, source: Option<&Service>) -> &'static str {
        let others: &[&str] = match source.filter(|source| !source.is_pushed) {
            None | Some(Service { kind: Kind::Bus, .. }) => {
                &["functions", "functions", "logic_app"]
            }
            Some(source) if source.has_kafka() => &["functions", "functions", "kafka", "kafka"],
            Some(Service { kind: Kind::Grid, .. }) => &[],
            Some(_) => &["functions", "functions", "functions"],
        };
        let host = self.pick(&[&SDKS, others].concat());
        self.line(format!("host = '{host}'"));
        if host == "logic_app" {
            self.maybe("plan", &["'standard'"]);
        }
        if host == "logic_app" && source.is_none() && self.temper == Temper::Careful {
            self.line("respond = true");
        }
        // Replicas take partitions from each other, which repeats events without any fault.
        let is_alone =
            self.temper == Temper::Calm && source.is_some_and(|source| source.kind == Kind::Hub);
        let mut is_fixed = host == "logic_app";
        if host == "functions" {
            let plan = self.pick(&["consumption", "flex", "premium", "dedicated"]);
            self.line(format!("plan = '{plan}'"));
            self.maybe("extension", &["'5.3'", "'6.0'"]);
            is_fixed = plan == "dedicated";
        }
        let scalers = [
            "{ max = 3, target = 2 }",
            "{ min = 1, max = 4, cold_start = '0s' }",
            "{ max = 2, counts_in_flight = false, cooldown = '3m' }",
        ];
        if is_alone {
            return host;
        }
        if is_fixed
            || source.is_some_and(|source| source.from.contains('{'))
            || !self.maybe("autoscale", &scalers)
        {
            self.maybe("replicas", &["2", "3"]);
        }
        host
    }

    /// `next` is the service that `duty` sends to, if it does.
    fn consumer(&mut self, source: Option<&Service>, duty: &str, next: Option<&Service>) -> String {
        let name = format!("c{}", self.consumers.len());
        self.consumers.push(name.clone());
        self.line(format!("[consumer.{name}]"));
        source.into_iter().for_each(|source| self.line(format!("from = '{}'", source.from)));
        let host = self.host(source);
        self.maybe("start", &["'15s'"]);
        self.maybe("pace", &["'1/s'"]);
        self.maybe("timeout", &["'90s'"]);
        self.seldom("cancel_on_stop", &["true"]);
        let mut powers = Powers::default();
        match source.filter(|source| !source.is_pushed).map(|source| (source, source.kind)) {
            Some((source, Kind::Bus)) => {
                powers.dead_letter = self.bus_keys(source, host);
                powers.defer = powers.dead_letter && !source.sessions;
                powers.transaction = powers.dead_letter
                    && source.is_full_bus()
                    && next.is_some_and(Service::is_full_bus)
                    && ["dotnet", "java", "functions"].contains(&host);
            }
            Some((source, Kind::Hub)) => {
                self.hub_keys(host);
                powers.transaction =
                    host == "kafka" && source.can_grow() && next.is_some_and(Service::can_grow);
            }
            Some((source, kind)) => {
                if host != "functions" {
                    self.maybe("batch", &["1", "4"]);
                }
                self.maybe("concurrency", &["1", "4"]);
                if kind == Kind::Storage {
                    self.poll_keys(source)
                } else {
                    self.maybe("renew_for", &["'3m'"]);
                    self.maybe("release_after", &["'10s'", "'10m'"]);
                }
                powers.dead_letter = true;
            }
            None => {
                if self.temper != Temper::Calm {
                    self.maybe("concurrency", &["1", "4"]);
                }
                self.maybe("max_waiting", &["0", "3"]);
                self.seldom("respond", &["true", "false"]);
            }
        }
        if source.is_some_and(|source| source.from.contains('$')) {
            powers = Powers { must_succeed: true, ..Powers::default() };
        }
        self.handler(duty, powers, next);
        name
    }

    /// Says whether it takes locks.
    fn bus_keys(&mut self, source: &Service, host: &str) -> bool {
        let prefetches = self.maybe("prefetch", &["1", "5"]);
        if !self.maybe("batch", &["2", "4"]) {
            self.maybe("concurrency", &["1", "4"]);
        } else if host == "functions"
            && !prefetches
            && !source.sessions
            && !self.text.contains("extension")
        {
            self.maybe("min_batch", &["2"]);
        }
        self.maybe("renew_for", &["'0s'", "'40s'"]);
        if source.sessions {
            self.maybe("session_idle_timeout", &["'2s'"]);
        }
        !self.seldom("receive_mode", &["'receive_and_delete'"])
    }

    fn hub_keys(&mut self, host: &str) {
        if self.maybe("batch", &["2", "4"])
            && ["functions", "python"].contains(&host)
            && self.maybe("min_batch", &["2"])
        {
            self.maybe("max_wait", &["'5s'"]);
        }
        self.maybe("prefetch", &["0", "10"]);
        if !self.maybe("start_position", &["'latest'", "'earliest'", "'earliest'"])
            && !self.allows("latest")
        {
            self.line("start_position = 'earliest'");
        }
        let kinds = if self.recovers { 1 } else { 2 };
        self.maybe(
            "retry",
            &[
                "{ count = 2, delay = '5s' }",
                "{ count = 'forever', delay = '1s', max_delay = '1m' }",
            ][..kinds],
        );
        self.maybe("checkpoint_every", &["3", "'10s'", "'never'"][..1 + kinds]);
        if host != "kafka" {
            self.maybe("balancing", &["'balanced'", "'greedy'"]);
        }
        if !self.recovers {
            self.seldom("stored_checkpoint", &["{ 0 = 1 }", "{ 0 = 999 }"]);
        }
    }

    fn poll_keys(&mut self, source: &Service) {
        self.maybe("visibility_timeout", if self.recovers { &["'2m'"] } else { &["'5s'", "'2m'"] });
        self.maybe("per_poll", &["1"]);
        self.maybe("max_poll_wait", &["'20s'"]);
        if !source.from.contains('$') {
            self.maybe("max_dequeue_count", &["1", "3"]);
        }
    }

    /// `duty` is the step that the consumer is there for.
    fn handler(&mut self, duty: &str, powers: Powers, next: Option<&Service>) {
        let long = ["'20s..80s'", "{ p50 = '1s', p99 = '100s', max = '400s' }"];
        let brief = ["'10ms'", "'0s..3s'", "{ mean = '2s' }"];
        let work =
            self.pick_either(&brief[..if self.temper == Temper::Calm { 1 } else { 3 }], &long);
        let mut options = vec![
            "",
            "",
            ", retry = { count = 2, delay = '1s' }",
            ", per = 'call'",
            ", where = 'amount > 10'",
        ];
        options.extend(next.map(|_| ", new_id = true"));
        options.extend(next.filter(|next| next.is_queue()).map(|_| ", delay = '10s'"));
        if powers.transaction && !self.sometimes() {
            options =
                vec![", transaction = true", ", transaction = true, new_id = true, per = 'call'"];
        }
        let mut steps =
            vec![format!("{{ work = {work} }}"), format!("{{ {duty}{} }}", self.pick(&options))];
        let mut extras = vec![
            "throw = 503, first_runs = 2",
            "crash = true, messages = [2], first_runs = 1",
            "skip_if_written = 'log'",
            "write = 'log'",
            "work = '200ms', per = 'call'",
            "work = '1s', after_runs = 1",
        ];
        extras.extend((!steps[1].contains("transaction")).then_some("ack = true"));
        extras.extend(powers.dead_letter.then_some("dead_letter = true, share = '20%'"));
        extras.extend(powers.defer.then_some("defer = '20s', first_runs = 1"));
        for _ in 0..self.pick(&[0, 1, 2]) {
            let throws = ["throw = 500, chance = '30%'", "throw = 400, share = '20%'"];
            let extra =
                self.pick_either(&extras, &throws[..if powers.must_succeed { 1 } else { 2 }]);
            steps.insert(self.pick(&[0, 1, 2]), format!("{{ {extra} }}"));
        }
        // Without a lock of its own, one message's ack answers for the rest of its request too.
        let may_ack = powers.dead_letter || self.temper != Temper::Careful;
        if self.pick(&[false, false, false, false, true]) && may_ack {
            steps.push("{ ack = true }".into());
        }
        self.line(format!("handler = [{}]", steps.join(", ")));
        self.maybe("on_error", &["[{ write = 'log' }]", "[{ work = '1s' }, { throw = 500 }]"]);
    }
}

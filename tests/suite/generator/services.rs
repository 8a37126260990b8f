use super::{Author, Temper};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Bus,
    Hub,
    Grid,
    Storage,
}

/// What its neighbours need to know of a service.
#[derive(Clone, Default)]
pub struct Service {
    pub name: String,
    pub kind: Kind,
    pub tier: &'static str,
    /// What its main reader has as `from`.
    pub from: String,
    /// The service before it delivers into it, with no consumer between them.
    pub is_fed: bool,
    pub sessions: bool,
    pub is_pushed: bool,
    pub has_dead_letters: bool,
}

impl Service {
    pub fn is_queue(&self) -> bool {
        matches!(self.kind, Kind::Bus | Kind::Storage)
    }

    pub fn has_kafka(&self) -> bool {
        self.kind == Kind::Hub && self.tier != "basic"
    }

    pub fn can_grow(&self) -> bool {
        self.has_kafka() && self.tier != "standard"
    }

    pub fn is_full_bus(&self) -> bool {
        self.kind == Kind::Bus && self.tier != "basic"
    }

    fn can_feed(&self, kind: Kind) -> bool {
        let forwards = self.is_full_bus() && !self.sessions && kind == Kind::Bus;
        !self.from.contains('{') && (forwards || (self.is_pushed && kind != Kind::Grid))
    }
}

impl Author {
    pub fn chain(&mut self) -> Vec<Service> {
        let mut chain: Vec<Service> = Vec::new();
        for number in 0..self.pick(&[1, 1, 2, 2, 3]) {
            // Forwarding and transactions need two of a kind.
            let usual = chain.last().map_or(Kind::Bus, |last| last.kind);
            let kind = self.pick(&[
                usual,
                Kind::Hub,
                Kind::Grid,
                Kind::Storage,
                Kind::Bus,
                Kind::Hub,
                usual,
            ]);
            let can_lose = self.temper == Temper::Careful && matches!(kind, Kind::Hub | Kind::Grid);
            let kind = if can_lose { usual } else { kind };
            let feeder = chain.last().filter(|last| last.can_feed(kind) && !self.sometimes());
            let service = self.service(format!("s{number}"), kind, feeder);
            chain.push(service);
        }
        chain
    }

    fn service(&mut self, name: String, kind: Kind, feeder: Option<&Service>) -> Service {
        let (table, tiers): (_, &[_]) = match kind {
            Kind::Bus => ("service_bus", &["standard", "premium", "standard", "basic"]),
            Kind::Hub => ("event_hub", &["standard", "premium", "dedicated", "basic"]),
            Kind::Grid => ("event_grid", &["basic", "standard"]),
            Kind::Storage => ("storage_queue", &[""]),
        };
        let tier = self.pick(tiers);
        self.line(format!("[{table}.{name}]"));
        if kind != Kind::Storage {
            self.line(format!("tier = '{tier}'"));
        }
        feeder.into_iter().for_each(|feeder| self.line(format!("from = '{}'", feeder.from)));
        self.facilities.push(name.clone());
        let has_subscriptions = kind == Kind::Grid || !["", "basic"].contains(&tier);
        let subscription = if has_subscriptions {
            self.pick_either(&["", "", "/a", "/a"], &["/{replica}"])
        } else {
            ""
        };
        let (from, is_fed) = (name.clone() + subscription, feeder.is_some());
        let mut service = Service { name, kind, tier, from, is_fed, ..Service::default() };
        match kind {
            Kind::Bus => self.bus(&mut service, feeder.is_some_and(|feeder| feeder.is_pushed)),
            Kind::Hub => self.hub(&service),
            Kind::Grid => self.grid(&mut service),
            Kind::Storage => {
                service.has_dead_letters = true;
                self.maybe("ttl", &["'1m'", "'30m'"]);
            }
        }
        if subscription == "/a" && kind != Kind::Hub {
            let rules = "[{ filter = 'amount > 10', action = true }, { filter = '1 = 1' }]";
            self.maybe("subscription.a.filter", &["\"kind = 'card'\"", "'amount < 10'"]);
            if kind == Kind::Bus {
                self.maybe("subscription.a.rules", &[rules]);
            }
        }
        service
    }

    fn bus(&mut self, service: &mut Service, is_fed_by_grid: bool) {
        service.has_dead_letters = true;
        self.maybe("lock_duration", if self.recovers { &["'30s'"] } else { &["'5s'", "'30s'"] });
        self.maybe("max_delivery_count", &["1", "3"]);
        self.seldom("ttl", &["'20s'", "'5m'"]);
        self.maybe("dead_letter_on_expiry", &["true"]);
        self.seldom("partitioned", &["true"]);
        self.seldom("max_size", &["'4KB'"]);
        if service.is_full_bus() {
            self.maybe("duplicate_detection", &["'20s'", "'10m'"]);
            service.sessions = !is_fed_by_grid && self.maybe("sessions", &["true"]);
        }
    }

    fn hub(&mut self, service: &Service) {
        self.maybe("partitions", &["1", "3"]);
        if self.recovers {
            self.line("retention = '6h'");
        } else {
            self.maybe("retention", &["'1m'", "'10m'"]);
        }
        if service.tier == "standard" {
            self.maybe("max_throughput_units", &["3"]);
        }
        self.facilities.push(format!("{}/checkpoints", service.name));
    }

    fn grid(&mut self, service: &mut Service) {
        service.is_pushed = service.tier == "basic" || self.pick(&[true, false]);
        if service.is_pushed {
            self.maybe("max_attempts", &["1", "3"]);
            self.maybe("max_batch", &["4"]);
            let mapped = self.pick(&["map_id", "map_key"]);
            self.maybe(mapped, &["true"]);
        } else {
            self.line("delivery = 'pull'");
            self.maybe("max_delivery_count", &["1", "3"]);
            self.maybe("lock_duration", &["'2m'"]);
        }
        self.maybe("ttl", &["'1m'", "'30m'"]);
        service.has_dead_letters = self.maybe("dead_letter", &["true"]);
        self.facilities.extend(service.is_pushed.then(|| format!("{}/$dead_letter", service.name)));
    }
}

//! Whether parts that are wired together fit each other.

use crate::design::{Design, Filter, Intake, Service, Sharing, Source};
use crate::reading::Names;
use crate::services::{Delivery, kind_of};

pub fn check(names: &Names, design: &Design) {
    for (position, (service, (_, _, table))) in
        design.services.iter().zip(&names.services).enumerate()
    {
        let agrees = |other: &Service| {
            !other.shares_namespace(service)
                || (other.quotas == service.quotas && other.tariff == service.tariff)
        };
        table.ensure(
            "namespace",
            design.services[..position].iter().all(agrees),
            "is shared with a service of another tier or capacity",
            "give both the same",
        );
        for (subscription, spec) in service.subscriptions.iter().enumerate() {
            for (dead_letters, destination) in
                [(false, spec.destination), (true, spec.dead_letter_destination)]
            {
                readers(
                    names,
                    design,
                    Source { service: position, subscription, dead_letters },
                    destination.is_some(),
                );
                if let Some((to, check)) = destination.zip(kind_of(service).check_delivery) {
                    let destination = &design.services[to];
                    check(&Delivery {
                        source: service,
                        subscription: spec,
                        dead_letters,
                        destination,
                        destination_kind: kind_of(destination),
                        table: &names.services[to].2,
                    });
                }
            }
        }
    }
    for (producer, (_, table)) in design.producers.iter().zip(&names.producers) {
        let service = &design.services[producer.to];
        let verdict = format!(
            "must be set and sent: `{}` has sessions, and refuses a message without a session id",
            service.name
        );
        table.ensure(
            "keys",
            !service.has_sessions() || producer.sends_keys(),
            &verdict,
            "add keys = 10 or the like, and leave `send_key` on",
        );
    }
    properties(names, design);
}

fn readers(names: &Names, design: &Design, source: Source, has_destination: bool) {
    let subscription = &design.services[source.service].subscriptions[source.subscription];
    let is_pushed = subscription.pushing.is_some() && !source.dead_letters;
    let mut first_is_kafka = None;
    for (consumer, (_, table)) in design
        .consumers
        .iter()
        .zip(&names.consumers)
        .filter(|(consumer, _)| consumer.source == Some(source))
    {
        let is_taken = has_destination || (is_pushed && first_is_kafka.is_some());
        table.ensure(
            "from",
            !is_taken,
            "reads what is delivered somewhere else already",
            "name another subscription",
        );
        let is_kafka = matches!(&consumer.intake, Intake::Log(log) if matches!(log.sharing, Sharing::Group { .. }));
        table.ensure(
            "from",
            *first_is_kafka.get_or_insert(is_kafka) == is_kafka,
            "puts Kafka and AMQP readers in one group",
            "name another group",
        );
        let has_own = subscription.per_replica_of.is_some();
        table.ensure(
            "autoscale",
            !has_own || consumer.autoscale.is_none(),
            "needs a backlog that the replicas share",
            "remove {replica} from `from`",
        );
    }
}

/// A property that no message has is more often a slip than a wish.
fn properties(names: &Names, design: &Design) {
    let rules = design
        .services
        .iter()
        .flat_map(|service| &service.subscriptions)
        .flat_map(|subscription| &subscription.rules);
    let steps = design.consumers.iter().flat_map(|consumer| consumer.handler.all_steps());
    let filters = rules
        .map(|rule| &rule.filter)
        .chain(steps.filter_map(|step| step.conditions.as_ref()?.filter.as_ref()));
    for name in filters.flat_map(|filter: &Filter| filter.expression.names()) {
        if !design
            .producers
            .iter()
            .flat_map(|producer| &producer.properties)
            .any(|(other, _)| other == name)
        {
            names
                .context
                .warn(format!("a filter reads `{name}`, which no producer has under `properties`"));
        }
    }
}

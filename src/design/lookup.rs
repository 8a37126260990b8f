//! What a plan knows about messages, and what things are called.

use super::{FeedId, Filter, KeyHash, Message, Plan, Producer, Role, Step};
use crate::kernel::{Label, Lots, NodeId, Purpose};

impl Plan {
    pub fn first_message(&self, producer: usize) -> Message {
        Message(self.first_messages[producer])
    }

    /// The message's producer, and its position among that producer's messages.
    #[inline]
    pub fn origin(&self, message: Message) -> (usize, u32) {
        let producer = self.first_messages.partition_point(|&first| first <= message.0) - 1;
        (producer, message.0 - self.first_messages[producer])
    }

    #[inline]
    pub fn producer_of(&self, message: Message) -> &Producer {
        &self.design.producers[self.origin(message).0]
    }

    #[inline]
    pub fn key_of(&self, message: Message) -> Option<u32> {
        let (producer, index) = self.origin(message);
        self.design.producers[producer].key(index)
    }

    #[inline]
    pub fn size_of(&self, message: Message) -> u64 {
        self.producer_of(message).size
    }

    pub fn key_text(&self, message: Message) -> Option<String> {
        Some(format!("{}{}", self.producer_of(message).key_prefix, self.key_of(message)?))
    }

    pub fn body_of(&self, message: Message) -> &serde_json::Value {
        self.producer_of(message).body(self.number_of(message))
    }

    pub fn partition_of(&self, message: Message, hash: KeyHash, partitions: u32) -> Option<u32> {
        Some(hash.partition_of(&self.key_text(message)?, partitions))
    }

    /// Which of its values the message has, of its producer's property at this position.
    pub fn pick_property(&self, message: Message, position: usize, lots: &mut impl Lots) -> u32 {
        let (producer, _) = self.origin(message);
        let (part, purpose) = (
            self.part(self.producer_node(producer)),
            Purpose(Step::FIRST_PURPOSE + position as u16),
        );
        let (_, values) = &self.design.producers[producer].properties[position];
        lots.pick_once(Label::new(part, purpose).about(message.0), values.len() as u32)
    }

    pub fn matches(&self, filter: &Filter, message: Message, lots: &mut impl Lots) -> bool {
        let properties = &self.producer_of(message).properties;
        filter.matches(|name| {
            let position = properties.iter().position(|(other, _)| other == name)?;
            Some(&properties[position].1[self.pick_property(message, position, lots) as usize])
        })
    }

    /// How many copies of the message a subscription's rules make.
    #[inline]
    pub fn copies(&self, feed: FeedId, message: Message, lots: &mut impl Lots) -> usize {
        let rules = &self.subscription(feed).rules;
        let (mut plain, mut acted) = (rules.is_empty(), 0);
        for rule in rules.iter().filter(|rule| self.matches(&rule.filter, message, lots)) {
            plain |= !rule.has_action;
            acted += usize::from(rule.has_action);
        }
        usize::from(plain) + acted
    }

    /// Whether the step's conditions that stay the same from run to run let the message through.
    pub fn admits(
        &self,
        consumer: usize,
        step: &Step,
        message: Message,
        lots: &mut impl Lots,
    ) -> bool {
        step.conditions.as_ref().is_none_or(|when| {
            let label = step.share_label(self.consumer_part(consumer), message.0);
            when.messages
                .as_ref()
                .is_none_or(|named| named.binary_search(&self.number_of(message)).is_ok())
                && when.share.is_none_or(|share| lots.chance_once(label, share))
                && when.filter.as_ref().is_none_or(|filter| self.matches(filter, message, lots))
        })
    }

    pub fn number_of(&self, message: Message) -> u32 {
        let (producer, index) = self.origin(message);
        self.design.producers[producer].number(index)
    }

    pub fn message_name(&self, message: Message) -> String {
        format!("{}/{}", self.producer_of(message).name, self.number_of(message))
    }

    /// A message by its name, such as `api/17`.
    pub fn message_named(&self, name: &str) -> Option<Message> {
        let (producer, number) = name.trim().split_once('/')?;
        let (position, number) = (
            self.design.producers.iter().position(|spec| spec.name == producer)?,
            number.parse::<u32>().ok()?,
        );
        let spec = &self.design.producers[position];
        let index = match &spec.numbers {
            Some(numbers) => numbers.binary_search(&number).ok()? as u32,
            None => number.checked_sub(1).filter(|&index| index < spec.messages)?,
        };
        Some(Message(self.first_message(position).0 + index))
    }

    pub fn node_name(&self, node: NodeId) -> String {
        let design = &self.design;
        match self.roles.get(node.index()) {
            None => "a dead replica".into(),
            Some(Role::Supervisor) => "/platform".into(),
            Some(&Role::Service(service)) => design.services[service].name.clone(),
            Some(&Role::CheckpointStore(service)) => {
                format!("{}/checkpoints", design.services[service].name)
            }
            Some(&Role::Sink(sink)) => design.sinks[sink].name.clone(),
            Some(&Role::LoadBalancer(consumer)) => {
                format!("{}/load_balancer", design.consumers[consumer].name)
            }
            Some(&Role::Scaler(consumer)) => format!("{}/scaler", design.consumers[consumer].name),
            Some(&(Role::Workload(producer) | Role::Producer(producer))) => {
                design.producers[producer].name.clone()
            }
            Some(&Role::Replica(consumer, replica)) => {
                format!("{}/{}", design.consumers[consumer].name, replica + 1)
            }
        }
    }

    pub fn feed_name(&self, id: FeedId) -> String {
        let feed = self.feed(id);
        let service = &self.design.services[feed.service];
        let own = feed.replica.map(|replica| (replica + 1).to_string());
        let subscription = own.or_else(|| service.subscriptions[feed.subscription].name.clone());
        let dead_letters = feed.dead_letters_of.map(|_| "$dead_letter".to_owned());
        let names: Vec<String> = [Some(service.name.clone()), subscription, dead_letters]
            .into_iter()
            .flatten()
            .collect();
        names.join("/")
    }
}

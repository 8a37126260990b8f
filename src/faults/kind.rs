//! What a kind of fault has to say about itself.

use std::fmt::Debug;

use super::platform::Platform;
use super::targets::Written;
use crate::design::{Fault, Victim};
use crate::kernel::{Delay, NodeId};

pub struct Kind {
    /// The key whose value names the victim.
    pub verb: &'static str,
    /// Its keys besides the verb, `at`, `every` and `for`.
    pub keys: &'static [&'static str],
    /// `None` once a problem is reported. It asks for all its keys even then, or they would count as unknown.
    pub read: fn(&Written) -> Option<Box<dyn Harm>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// A state, which is mended after `for`.
    Lasting,
    /// A change, which is undone after `for`.
    Reversible,
    /// It goes from replica to replica, and `for` is the time that each takes.
    Rolling,
    /// It takes no `for`.
    Once,
}

/// One fault meeting one node. A fault on a whole consumer, or on partitions, meets the supervisor.
#[derive(Clone, Copy)]
pub struct Strike<'a> {
    pub fault: u16,
    pub node: NodeId,
    pub lasts: Option<&'a Delay>,
    /// See [`Harm::note`].
    pub note: Option<u16>,
}

/// One fault of a scenario. It keeps no state: what it changes is in the platform, or in its victim.
pub trait Harm: Debug + Send + Sync + 'static {
    fn victim(&self) -> Victim;

    fn strike(&self, platform: &mut Platform, strike: Strike);

    fn mend(&self, _: &mut Platform, _: Strike) {}

    /// What a story says after the victim's name, when it begins or ends.
    fn words(&self, begins: bool) -> Option<String>;

    /// Whether it can ask a process to stop, even by scaling it away. The process then answers the
    /// platform, so `check` must try more orders of events.
    fn stops_processes(&self) -> bool;

    fn course(&self) -> Course {
        Course::Lasting
    }

    /// What its key `replicas` or `partitions` leaves its victim with. `check` lowers that key in its copy.
    fn new_size(&self) -> Option<u32> {
        None
    }

    /// What mending needs to know of how things stood before. With `NAME/any`, the drawn replica takes its place.
    fn note(&self, _: &Platform) -> Option<u16> {
        None
    }

    /// Goes on after [`Platform::replace`] has finished with the node.
    fn replaced(&self, _: &mut Platform, _: Strike) {}
}

pub fn harm_of(fault: &Fault) -> &dyn Harm {
    &**fault.harm.get::<Box<dyn Harm>>()
}

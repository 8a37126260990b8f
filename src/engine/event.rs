use crate::kernel::{Input, NodeId, Protocol};

/// An input that is yet to happen. It is kept as the node will get it, so that it is moved once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event<P: Protocol> {
    pub node: NodeId,
    /// The other end of the link on which it must keep its place, even if that end has died.
    /// Timers have none, and neither have the timeouts that stand in for lost replies.
    pub sender: Option<NodeId>,
    pub input: Input<P>,
}

impl<P: Protocol> Event<P> {
    pub fn timer(node: NodeId, timer: P::Timer) -> Self {
        Self { node, sender: None, input: Input::Timer(timer) }
    }

    pub fn packet(&self) -> Option<&P::Packet> {
        if let Input::Packet(_, packet) = &self.input { Some(packet) } else { None }
    }

    pub fn link(&self) -> Option<(NodeId, NodeId)> {
        self.sender.map(|from| (from, self.node))
    }

    pub fn orphan(&mut self) {
        if let Input::Packet(from, _) = &mut self.input {
            *from = NodeId::GONE;
        }
    }
}

use crate::kernel::{NodeId, Peers, Transport};

/// Which nodes are alive, and which links a fault has broken.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Network {
    alive: Vec<bool>,
    /// Sorted.
    troubles: Vec<(NodeId, Trouble, Peers)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Trouble {
    Cut,
    LosesReply,
}

impl Network {
    pub fn new(nodes: usize) -> Self {
        Self { alive: vec![true; nodes], troubles: Vec::new() }
    }

    #[inline]
    pub fn is_alive(&self, node: NodeId) -> bool {
        self.alive.get(node.index()) == Some(&true)
    }

    pub fn set_alive(&mut self, node: NodeId, alive: bool) {
        self.alive[node.index()] = alive;
    }

    #[inline]
    pub fn is_sound(&self) -> bool {
        self.troubles.is_empty()
    }

    pub fn isolate(&mut self, node: NodeId, peers: Peers) {
        let cut = (node, Trouble::Cut, peers);
        self.troubles.insert(self.troubles.partition_point(|other| *other < cut), cut);
    }

    pub fn reconnect(&mut self, node: NodeId, peers: Peers) {
        if let Ok(position) = self.troubles.binary_search(&(node, Trouble::Cut, peers)) {
            self.troubles.remove(position);
        }
    }

    /// Dooming a reply that is doomed already changes nothing.
    pub fn lose_next_reply(&mut self, node: NodeId, peers: Peers) {
        let doom = (node, Trouble::LosesReply, peers);
        if let Err(position) = self.troubles.binary_search(&doom) {
            self.troubles.insert(position, doom);
        }
    }

    /// Whether a fault takes this packet.
    #[inline]
    pub fn swallows(&mut self, from: NodeId, to: NodeId, transport: Transport) -> bool {
        !self.is_sound()
            && (self.is_cut(from, to)
                || (transport == Transport::Reply && self.takes_reply(from, to)))
    }

    fn find(&self, node: NodeId, trouble: Trouble, peer: NodeId) -> Option<usize> {
        let first = self.troubles.partition_point(|other| (other.0, other.1) < (node, trouble));
        let mut own =
            self.troubles[first..].iter().take_while(|other| (other.0, other.1) == (node, trouble));
        own.position(|(.., peers)| peers.as_ref().is_none_or(|peers| peers.contains(&peer)))
            .map(|offset| first + offset)
    }

    fn is_cut(&self, from: NodeId, to: NodeId) -> bool {
        self.find(from, Trouble::Cut, to).or_else(|| self.find(to, Trouble::Cut, from)).is_some()
    }

    fn takes_reply(&mut self, from: NodeId, to: NodeId) -> bool {
        self.find(to, Trouble::LosesReply, from)
            .map(|position| self.troubles.remove(position))
            .is_some()
    }
}

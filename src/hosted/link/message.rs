//! A service's handle on a copy, whose end the world is told of.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Command, Link};
use crate::code::Delivery;
use crate::hosted::Error;

/// One copy of a message. The service counts as working on it until the last clone is dropped.
#[derive(Clone)]
pub struct Message(Arc<Handle>);

struct Handle {
    link: Arc<Link>,
    copy: u64,
    delivery: Delivery,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.link.tell(Command::Release(self.copy));
    }
}

impl Message {
    pub(in crate::hosted) fn new(link: Arc<Link>, copy: u64, delivery: Delivery) -> Self {
        Self(Arc::new(Handle { link, copy, delivery }))
    }

    pub(in crate::hosted) fn copy(&self) -> u64 {
        self.0.copy
    }

    /// The same for every copy, such as `api/17`.
    pub fn name(&self) -> String {
        self.0.link.plan().message_name(self.0.delivery.message)
    }

    /// Its number among its producer's messages, from 1.
    pub fn number(&self) -> u32 {
        self.0.link.plan().number_of(self.0.delivery.message)
    }

    /// Its session id or partition key, if its producer has `keys`.
    pub fn key(&self) -> Option<u32> {
        self.0.link.plan().key_of(self.0.delivery.message)
    }

    /// Null unless its producer has `bodies`.
    pub fn body(&self) -> &Value {
        self.0.link.plan().body_of(self.0.delivery.message)
    }

    /// By name, in lower case.
    pub fn properties(&self) -> Map<String, Value> {
        self.0.delivery.properties(self.0.link.plan())
    }

    /// Tasks of different nodes share an address space, which real processes do not.
    pub(in crate::hosted) fn check_owner(&self, link: &Arc<Link>) -> Result<(), Error> {
        if Arc::ptr_eq(&self.0.link, link) {
            return Ok(());
        }
        Err(link
            .misuse(format_args!("uses a copy of {} that another process received", self.name())))
    }
}

impl AsRef<Self> for Message {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

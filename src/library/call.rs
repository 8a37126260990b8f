//! A handler written in Rust.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use serde_json::{Map, Value};

use crate::code::{Asked, Delivery, Logic, Positions, Question, Reply, Script, not_deterministic};
use crate::design::Plan;
use crate::kernel::Time;
use crate::protocol::Results;

/// How many steps a handler may take on the assumption that they succeed.
const MOST_ASSUMED: usize = 100;

/// One call of a handler: its messages, and the steps that it can take. A fault can strike between
/// any two steps, and only steps take time.
///
/// The handler is run again from its start whenever a step has something to tell it, so it must
/// depend on nothing but this: no clock, no random numbers, no memory between calls. To set a
/// handler aside until a reply is known, a step returns a [`Failure`], so pass those on with `?`.
///
/// ```
/// use std::time::Duration;
/// use brokerlab::{Call, Failure};
///
/// fn bill(call: &Call) -> Result<(), Failure> {
///     for order in call.messages() {
///         if order.body()["amount"].is_null() {
///             call.dead_letter(order)?;
///             continue;
///         }
///         call.work(Duration::from_millis(200))?;
///         call.send("invoices", order)?;
///     }
///     Ok(())
/// }
/// ```
pub struct Call<'a> {
    pub(super) question: &'a Question<'a>,
    script: RefCell<&'a mut Script>,
    /// It has asked for a step whose reply is not known yet.
    is_waiting: Cell<bool>,
}

/// One message of a [`Call`].
#[derive(Clone, Copy)]
pub struct Message<'a> {
    plan: &'a Plan,
    delivery: &'a Delivery,
    pub(super) position: u32,
}

/// A step that failed, or a handler's own refusal. Returning it is a throw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("failed with status {status}")]
pub struct Failure {
    /// As HTTP would say it: 429 if throttled, 503 if unavailable, and 504 if no answer came, in
    /// which case the step may have had its effect.
    pub status: u16,
}

impl<'a> Message<'a> {
    /// Its producer and number, such as `api/17`. Every copy has the same, like an order number.
    pub fn name(&self) -> String {
        self.plan.message_name(self.delivery.message)
    }

    /// Its MessageId, if the sender set one. Copies share it only as they would in Azure.
    pub fn id(&self) -> Option<String> {
        self.delivery.id(self.plan)
    }

    /// Its session id or partition key, if its producer has `keys`.
    pub fn key(&self) -> Option<String> {
        self.plan.key_text(self.delivery.message)
    }

    /// Null unless its producer has `bodies`.
    pub fn body(&self) -> &'a Value {
        self.plan.body_of(self.delivery.message)
    }

    /// By name, in lower case.
    pub fn properties(&self) -> Map<String, Value> {
        self.delivery.properties(self.plan)
    }

    /// From 1, for a message that was taken under a lock or a visibility timeout.
    pub fn delivery_count(&self) -> Option<u32> {
        self.delivery.count()
    }
}

impl<'a> Call<'a> {
    /// At least one, and more if the consumer has a `batch`.
    #[inline]
    pub fn messages(&self) -> impl ExactSizeIterator<Item = Message<'a>> + use<'a> {
        let Question { plan, messages, .. } = *self.question;
        messages.iter().enumerate().map(move |(position, delivery)| Message {
            plan,
            delivery,
            position: position as u32,
        })
    }

    /// Takes this long.
    #[inline]
    pub fn work(&self, time: Duration) -> Result<(), Failure> {
        self.work_between(time, time)
    }

    /// Takes a time in this range. A run draws one, and a check tries them all.
    #[inline]
    pub fn work_between(&self, least: Duration, most: Duration) -> Result<(), Failure> {
        self.take(self.question.work(time(least), time(most)), false).map(drop)
    }

    /// Publishes the message on, as it is, to a service under the handler's `sends` or `uses`.
    pub fn send(&self, service: &str, message: Message) -> Result<(), Failure> {
        self.take(self.question.send(service, only(message), false), false).map(drop)
    }

    /// Like [`Call::send`], with a new MessageId each time.
    pub fn send_with_new_id(&self, service: &str, message: Message) -> Result<(), Failure> {
        self.take(self.question.send(service, only(message), true), false).map(drop)
    }

    /// Completes or checkpoints the message now, and not when the handler returns.
    pub fn ack(&self, message: Message) -> Result<(), Failure> {
        self.take(self.question.ack(only(message)), false).map(drop)
    }

    /// Moves the message to the dead letters, or to the poison queue.
    pub fn dead_letter(&self, message: Message) -> Result<(), Failure> {
        self.take(self.question.dead_letter(only(message)), false).map(drop)
    }

    /// `None` is plain success, which is assumed unless the step `reads`.
    #[inline]
    pub(super) fn take(&self, asked: Asked, reads: bool) -> Result<Option<&'a Results>, Failure> {
        if self.is_waiting.get() {
            // It did not pass the failure on, and might try again for ever.
            panic::resume_unwind(Box::new(()));
        }
        let (mut script, replies) = (self.script.borrow_mut(), self.question.replies);
        let step = script.len();
        script.push(asked);
        if step >= replies.len() && (reads || step >= replies.len() + MOST_ASSUMED) {
            self.is_waiting.set(true);
            return Err(Failure { status: 503 });
        }
        match replies.get(step) {
            None => Ok(None),
            Some(Reply::Results(results)) => Ok(Some(results)),
            Some(&Reply::Failed(status)) => Err(Failure { status }),
        }
    }
}

#[inline]
pub(super) fn time(duration: Duration) -> Time {
    Time(duration.as_nanos().try_into().unwrap_or(u64::MAX))
}

fn only(message: Message) -> Positions {
    [message.position][..].into()
}

pub(super) struct Function<F>(pub F);

impl<F: Fn(&Call) -> Result<(), Failure>> Function<F> {
    #[inline]
    fn run(&self, question: &Question, script: &mut Script) -> Result<(), String> {
        let call = Call { question, script: RefCell::new(script), is_waiting: Cell::new(false) };
        let result = panic::catch_unwind(AssertUnwindSafe(|| self.0(&call)));
        let script = call.script.into_inner();
        match result {
            _ if call.is_waiting.get() => {}
            Ok(Ok(())) => script.push(Asked::Return),
            Ok(Err(Failure { status })) => script.push(question.throw(status)),
            // It rests on an assumption. If that comes true, the handler is asked again.
            Err(_) if script.len() > question.replies.len() => {}
            Err(payload) => return Err(format!("panicked: {}", words(&*payload))),
        }
        Ok(())
    }
}

impl<F: Fn(&Call) -> Result<(), Failure> + Send + Sync> Logic for Function<F> {
    fn answer(&self, question: &Question, script: &mut Script) -> Result<(), String> {
        self.run(question, script)?;
        if question.is_asked_twice() {
            let mut again = Script::new();
            self.run(question, &mut again)?;
            if again != *script {
                return Err(not_deterministic("it took other steps the second time"));
            }
        }
        Ok(())
    }
}

fn words(payload: &(dyn Any + Send)) -> &str {
    let owned = || payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("without a message")
}

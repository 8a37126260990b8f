use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

pub trait Contents: Any + Debug + Send + Sync {}

impl<T: Any + Debug + Send + Sync> Contents for T {}

/// What a later layer keeps in a design, under a type that only that layer knows.
#[derive(Clone, Debug)]
pub struct Opaque(Arc<dyn Contents>);

impl Opaque {
    pub fn new(value: impl Contents) -> Self {
        Self(Arc::new(value))
    }

    #[inline]
    pub fn get<T: Any>(&self) -> &T {
        (&*self.0 as &dyn Any).downcast_ref().expect("it is read by the module that made it")
    }
}

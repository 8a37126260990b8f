use std::any::Any;
use std::sync::Arc;

/// What a later layer keeps in a design, under a type that only that layer knows.
#[derive(Clone, Debug)]
pub struct Opaque(Arc<dyn Any + Send + Sync>);

impl Opaque {
    pub fn new(value: impl Any + Send + Sync) -> Self {
        Self(Arc::new(value))
    }

    #[inline]
    pub fn get<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("it is read by the module that made it")
    }
}

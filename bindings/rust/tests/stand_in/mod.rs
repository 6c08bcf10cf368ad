//! A stand-in for wasmtime, with the signatures that the adapter uses and the habits that matter:
//! it looks at the epoch on entry to a function and at the head of a loop, it stores its fuel only
//! at calls and returns, and it keeps the innermost frames of a backtrace.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

#[derive(Debug, PartialEq, Eq)]
pub enum Trap {
    Interrupt,
    OutOfFuel,
    NoFuelConfigured,
}

pub type Result<T> = std::result::Result<T, Trap>;

#[derive(Clone)]
pub struct Engine {
    pub epoch: Arc<AtomicU64>,
    pub epoch_interruption: bool,
    pub max_frames: usize,
}

impl Default for Engine {
    fn default() -> Self {
        Self {
            epoch: Arc::default(),
            epoch_interruption: true,
            max_frames: 20,
        }
    }
}

impl Engine {
    pub fn increment_epoch(&self) {
        self.epoch.fetch_add(1, SeqCst);
    }

    pub fn get_wasm_backtrace_max_frames(&self) -> usize {
        self.max_frames
    }

    /// Tests count ticks, so that a slow machine changes nothing.
    pub fn wait(&self, ticks: u64) {
        let end = self.epoch.load(SeqCst) + ticks;

        while self.epoch.load(SeqCst) < end {
            thread::sleep(Duration::from_micros(50));
        }
    }
}

pub enum UpdateDeadline {
    Continue(u64),
}

type Callback<T> = Box<dyn FnMut(StoreHookState<T>) -> Result<UpdateDeadline> + Send + Sync>;

pub struct Store<T: 'static> {
    engine: Engine,
    fuel: Option<u64>,
    unstored_fuel: u64,
    deadline: u64,
    callback: Option<Callback<T>>,
    stack: Vec<FrameInfo>,
}

pub struct StoreContext<'a, T: 'static>(&'a Store<T>);
pub struct StoreHookState<'a, T: 'static>(&'a Store<T>);

pub trait AsContext {
    type Data: 'static;

    fn as_context(&self) -> StoreContext<'_, Self::Data>;
}

macro_rules! contexts {
    ($($context:ty: $this:ident => $store:expr),*) => {$(
        impl<T> AsContext for $context {
            type Data = T;

            fn as_context(&$this) -> StoreContext<'_, T> {
                StoreContext($store)
            }
        }
    )*};
}
contexts!(Store<T>: self => self, StoreContext<'_, T>: self => self.0);
contexts!(StoreHookState<'_, T>: self => self.0);

impl<T> StoreContext<'_, T> {
    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    pub fn get_fuel(&self) -> Result<u64> {
        self.0.fuel.ok_or(Trap::NoFuelConfigured)
    }
}

impl<T> Store<T> {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn set_epoch_deadline(&mut self, ticks_beyond_current: u64) {
        self.deadline = self.engine.epoch.load(SeqCst) + ticks_beyond_current;
    }

    pub fn epoch_deadline_trap(&mut self) {
        self.callback = None;
    }

    pub fn epoch_deadline_callback(
        &mut self,
        callback: impl FnMut(StoreHookState<T>) -> Result<UpdateDeadline> + Send + Sync + 'static,
    ) {
        self.callback = Some(Box::new(callback));
    }
}

#[derive(Clone)]
pub struct FrameInfo(Option<&'static str>, u32);

impl FrameInfo {
    pub fn func_name(&self) -> Option<&str> {
        self.0
    }

    pub fn func_index(&self) -> u32 {
        self.1
    }
}

pub struct WasmBacktrace(Vec<FrameInfo>);

impl WasmBacktrace {
    pub fn capture(store: impl AsContext) -> Self {
        let store = store.as_context().0;
        let frames = store.stack.iter().rev().take(store.engine.max_frames);

        Self(frames.cloned().collect())
    }

    pub fn frames(&self) -> &[FrameInfo] {
        &self.0
    }
}

/// What takes the place of a module's code.
impl Store<()> {
    pub fn new(engine: &Engine, fuel: Option<u64>) -> Self {
        Self {
            engine: engine.clone(),
            fuel,
            unstored_fuel: 0,
            deadline: 0,
            callback: None,
            stack: Vec::new(),
        }
    }

    pub fn refill(&mut self, fuel: u64) {
        self.fuel = Some(fuel);
    }

    /// A function without a name has its depth for an index.
    pub fn call<R>(
        &mut self,
        name: impl Into<Option<&'static str>>,
        body: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        self.store_fuel()?;
        let frame = FrameInfo(name.into(), self.stack.len() as u32);

        self.stack.push(frame);
        let result = self.check_epoch().and_then(|()| body(self));
        self.stack.pop();
        self.store_fuel().and(result)
    }

    pub fn burn(&mut self, fuel: u64) {
        self.unstored_fuel += fuel;
    }

    /// A loop that makes no call, and in each round of which the epoch passes the deadline.
    pub fn spin(&mut self, rounds: u64, fuel_a_round: u64) -> Result<()> {
        (0..rounds).try_for_each(|_| {
            self.burn(fuel_a_round);
            self.engine.wait(2);
            self.check_epoch()
        })
    }

    fn store_fuel(&mut self) -> Result<()> {
        let burnt = std::mem::take(&mut self.unstored_fuel);

        self.fuel = self.fuel.map(|fuel| fuel.saturating_sub(burnt));
        match self.fuel {
            Some(0) => Err(Trap::OutOfFuel),
            _ => Ok(()),
        }
    }

    fn check_epoch(&mut self) -> Result<()> {
        if self.engine.epoch_interruption && self.engine.epoch.load(SeqCst) >= self.deadline {
            let mut callback = self.callback.take().ok_or(Trap::Interrupt)?;
            let UpdateDeadline::Continue(ticks) = callback(StoreHookState(self))?;

            self.callback = Some(callback);
            self.set_epoch_deadline(ticks);
        }
        Ok(())
    }
}

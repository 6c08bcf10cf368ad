//! Profile one region from inside a test, with plain `cargo test --release`:
//!
//! ```
//! let _p = bprof::profile();
//! ```
//!
//! When the process ends, `profile-results/` holds the report, the flame graph and the files for
//! other viewers, for the guarded code alone. [`Profiler`] is for programs that make their own
//! samples. Both need the `bprof` program, which they find through `$BPROF` or else `$PATH`.
//! [`wasm`] is for programs that embed a WebAssembly runtime.
#![warn(missing_docs)]

mod analysis;
mod error;
mod ffi;
mod guard;
mod profiler;
pub mod wasm;

pub use analysis::{Analysis, Change, FlameGraph, Function, Insight, Node, Statistics};
pub use error::{Error, Result};
pub use guard::{finish, profile, region, Guard};
pub use profiler::{Colors, Config, Direction, Frame, Profiler, Sample, Unit};

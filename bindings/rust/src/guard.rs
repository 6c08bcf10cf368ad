use crate::error::c_string;
use crate::ffi;
use std::cell::Cell;
use std::ffi::CString;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::panic::Location;
use std::path::Path;
use std::sync::Once;
use std::thread::{self, Thread};
use std::{mem, ptr};

/// A region, which lasts until this is dropped, by a panic too.
///
/// It belongs to its thread and to the threads that are started meanwhile. So it is not `Send`,
/// and should not be held across an `.await`. Give options at once: each begins the region anew.
/// Drop guards in the reverse order of their making: a drop ends the innermost region.
///
/// ```
/// let _p = bprof::profile().output("./other-dir/").samples_per_second(999).flamegraph(false);
/// ```
#[must_use = "the region ends when the guard is dropped: write `let _p = ...`, not `let _ = ...`"]
#[derive(Debug)]
pub struct Guard {
    output: Option<CString>,
    frequency: u32,
    flags: u32,
    stays_on_its_thread: PhantomData<*const ()>,
}

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Begins a region that is named after its test, which is to say its thread.
///
/// On the main thread it has the name of the program. On an unnamed thread, or inside another
/// guard, it is named after its file and line.
#[track_caller]
pub fn profile() -> Guard {
    let place = Location::caller();
    let outermost_on = (DEPTH.with(Cell::get) == 0).then(thread::current);

    match outermost_on.as_ref().and_then(Thread::name) {
        Some("main") => region(""),
        Some(name) => region(name),
        None => begin(|name| write!(name, "{}:{}", place.file(), place.line())),
    }
}

/// Begins a region with this name, of which 255 bytes count. Regions of one name add up.
pub fn region(name: &str) -> Guard {
    begin(|out| out.write_all(name.as_bytes()))
}

fn begin(write_name: impl FnOnce(&mut &mut [u8]) -> io::Result<()>) -> Guard {
    let mut name = [0; 256];

    // It fails only where it cuts the name short.
    let _ = write_name(&mut &mut name[..255]);
    DEPTH.with(|depth| depth.set(depth.get() + 1));

    // SAFETY: the last byte is a NUL.
    unsafe { ffi::bprof_region_begin(name.as_ptr().cast()) };
    Guard {
        output: None,
        frequency: 0,
        flags: 0,
        stays_on_its_thread: PhantomData,
    }
}

/// Writes the results now instead of at exit. A later guard starts a new recording.
pub fn finish() {
    // SAFETY: it may be called at any time.
    unsafe { ffi::bprof_finish() }
}

impl Guard {
    /// The results folder. The default is `profile-results`.
    pub fn output(mut self, folder: impl AsRef<Path>) -> Self {
        static WARNING: Once = Once::new();

        match c_string(folder.as_ref().as_os_str().as_bytes()) {
            Ok(folder) => self.output = Some(folder),
            Err(error) => WARNING.call_once(|| {
                let _ = writeln!(io::stderr(), "bprof: warning: ignoring an output: {error}");
            }),
        }
        self.configured()
    }

    /// The sampling rate. The default is 999.
    pub fn samples_per_second(mut self, frequency: u32) -> Self {
        self.frequency = frequency;
        self.configured()
    }

    /// Whether the results include `flamegraph.svg`. By default they do.
    pub fn flamegraph(self, is_wanted: bool) -> Self {
        self.with_flag(ffi::NO_FLAME_GRAPH, !is_wanted)
    }

    /// Whether the region takes in every thread that is in no other, such as an older pool's.
    pub fn process_wide(self, is_wanted: bool) -> Self {
        self.with_flag(ffi::PROCESS_WIDE, is_wanted)
    }

    /// Whether to unwind by frame pointers instead of tables, in the whole process from now on.
    pub fn frame_pointers(self, is_wanted: bool) -> Self {
        self.with_flag(ffi::FRAME_POINTERS, is_wanted)
    }

    fn with_flag(mut self, flag: u32, is_set: bool) -> Self {
        self.flags = self.flags & !flag | if is_set { flag } else { 0 };
        self.configured()
    }

    fn configured(self) -> Self {
        let options = ffi::RegionOptions {
            size: mem::size_of::<ffi::RegionOptions>(),
            output: self.output.as_ref().map_or(ptr::null(), |o| o.as_ptr()),
            frequency: self.frequency,
            flags: self.flags,
        };

        // SAFETY: the output is null or a C string, and is copied.
        unsafe { ffi::bprof_region_configure(&options) };
        self
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        // SAFETY: it may be called at any time.
        unsafe { ffi::bprof_region_end() };
        DEPTH.with(|depth| depth.set(depth.get() - 1));
    }
}

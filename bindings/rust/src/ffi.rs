//! include/bprof.h, field for field.

use std::ffi::{c_void, CStr};
use std::os::raw::{c_char, c_int};

pub type Text = *const c_char;

#[repr(C)]
pub struct RegionOptions {
    pub size: usize,
    pub output: Text,
    pub frequency: u32,
    pub flags: u32,
}

pub const PROCESS_WIDE: u32 = 1 << 0;
pub const NO_FLAME_GRAPH: u32 = 1 << 1;
pub const FRAME_POINTERS: u32 = 1 << 2;

#[repr(C)]
pub struct Error {
    pub code: c_int,
    pub message: Text,
    pub fix: Text,
}

#[repr(C)]
pub struct ProfilerOptions {
    pub size: usize,
    pub title: Text,
    pub subtitle: Text,
    pub min_width: f64,
    pub noise_percent: f64,
    pub frequency: u32,
    pub colors: u32,
    pub direction: u32,
    pub reserved: u32,
}

#[repr(C)]
pub struct Frame {
    pub function: Text,
    pub file: Text,
    pub line: u32,
}

#[repr(C)]
pub struct Sample {
    pub size: usize,
    pub frames: *const Frame,
    pub frame_count: usize,
    pub thread: Text,
    pub metric: Text,
    pub weight: u64,
    pub memory: u64,
    pub unit: u32,
    pub reserved: u32,
}

/// A count, and the array of pointers that follows it.
#[repr(C)]
pub struct List<T> {
    count: usize,
    rows: *const *const T,
}

impl<T> List<T> {
    /// A list is only ever seen inside a result of the library's, which holds its rows too.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        // SAFETY: as above, there are `count` valid pointers for as long as `self` is borrowed.
        (0..self.count).map(|index| unsafe { &**self.rows.add(index) })
    }
}

#[repr(C)]
pub struct Node {
    pub function: Text,
    pub own: u64,
    pub total: u64,
    pub children: List<Node>,
}

#[repr(C)]
pub struct Function {
    pub name: Text,
    pub file: Text,
    pub own: u64,
    pub cumulative: u64,
    pub line: u32,
}

#[repr(C)]
pub struct Statistics {
    pub name: Text,
    pub count: u64,
    pub total: u64,
    pub least: u64,
    pub greatest: u64,
}

#[repr(C)]
pub struct Change {
    pub function: Text,
    pub before: u64,
    pub after: u64,
}

#[repr(C)]
pub struct Insight {
    pub code: Text,
    pub message: Text,
    pub share: f64,
}

#[repr(C)]
pub struct Analysis {
    pub metric: Text,
    pub unit: u32,
    pub has_baseline: u32,
    pub samples: u64,
    pub total: u64,
    pub baseline_total: u64,
    pub greatest_depth: u64,
    pub memory: *const Statistics,
    pub functions: List<Function>,
    pub gpu_kernels: List<Statistics>,
    pub regressions: List<Change>,
    pub improvements: List<Change>,
    pub insights: List<Insight>,
}

pub type Profiler = *mut c_void;
pub type Status = *mut Error;

extern "C" {
    pub fn bprof_region_begin(name: Text);
    pub fn bprof_region_end();
    pub fn bprof_region_configure(options: &RegionOptions);
    pub fn bprof_finish();
    pub fn bprof_error_free(error: Status);
    pub fn bprof_profiler_new(options: &ProfilerOptions, out: &mut Profiler) -> Status;
    pub fn bprof_profiler_free(profiler: Profiler);
    pub fn bprof_profiler_start(profiler: Profiler) -> Status;
    pub fn bprof_profiler_stop(profiler: Profiler) -> Status;
    pub fn bprof_profiler_add_sample(profiler: Profiler, sample: &Sample) -> Status;
    pub fn bprof_profiler_add_stack(profiler: Profiler, nanoseconds: u64) -> Status;
    pub fn bprof_profiler_add_gpu_kernel(profiler: Profiler, name: Text, time: u64) -> Status;
    pub fn bprof_profiler_set_baseline(profiler: Profiler, baseline: Profiler) -> Status;
    pub fn bprof_profiler_load_baseline(profiler: Profiler, path: Text) -> Status;
    pub fn bprof_profiler_export(
        profiler: Profiler,
        metric: Text,
        format: Text,
        path: Text,
    ) -> Status;
    pub fn bprof_profiler_flame_graph(
        profiler: Profiler,
        metric: Text,
        out: &mut *mut Node,
    ) -> Status;
    pub fn bprof_flame_graph_free(root: *mut Node);
    pub fn bprof_profiler_analyze(
        profiler: Profiler,
        metric: Text,
        out: &mut *mut Analysis,
    ) -> Status;
    pub fn bprof_analysis_free(analysis: *mut Analysis);
}

/// # Safety
/// `text` is null, or ends in a NUL.
pub unsafe fn string(text: Text) -> Option<String> {
    (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
}

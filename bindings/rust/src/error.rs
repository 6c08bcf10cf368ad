use crate::ffi;
use std::ffi::CString;
use std::{fmt, io};

/// What failed and why, and what can be done about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The nearest kind, such as `InvalidInput` for a bad argument.
    pub kind: io::ErrorKind,
    /// What failed and why.
    pub message: String,
    /// What can be done about it.
    pub fix: Option<String>,
}

/// The result of every call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fix {
            Some(fix) => write!(out, "{}; {fix}", self.message),
            None => out.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

impl Error {
    pub(crate) fn new(kind: io::ErrorKind, message: String) -> Self {
        let fix = None;
        Self { kind, message, fix }
    }

    pub(crate) fn with_fix(self, fix: impl Into<String>) -> Self {
        let fix = Some(fix.into());
        Self { fix, ..self }
    }
}

pub(crate) fn invalid(message: String) -> Error {
    Error::new(io::ErrorKind::InvalidInput, message)
}

/// # Safety
/// `status` has just been returned by the library.
pub(crate) unsafe fn check(status: ffi::Status) -> Result<()> {
    let error = match status.as_ref() {
        None => return Ok(()),
        Some(error) => Error {
            kind: io::Error::from_raw_os_error(error.code).kind(),
            message: ffi::string(error.message).unwrap_or_default(),
            fix: ffi::string(error.fix),
        },
    };
    ffi::bprof_error_free(status);
    Err(error)
}

pub(crate) fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text).map_err(|_| {
        let text = String::from_utf8_lossy(text);
        invalid(format!("{text:?} holds a NUL"))
    })
}

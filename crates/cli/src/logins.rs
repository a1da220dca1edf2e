//! Keeps passwords out of messages. A URL that was typed in the wrong place comes back in an error,
//! as a file's name or a bad value.

use std::ffi::OsString;

/// The parts of a command line that hold a URL's password.
pub struct Logins<'a>(Vec<&'a str>);

impl<'a> Logins<'a> {
    pub fn among(args: &'a [OsString]) -> Self {
        let mut logins = Vec::new();
        for argument in args {
            let text = argument.to_str().unwrap_or_default();
            let Some((_scheme, address)) = text.split_once("://") else {
                continue;
            };
            if let Some(end) = address.rfind('@') {
                logins.push(&address[..=end]);
            }
            if let Some(start) = address.find("password=") {
                logins.push(&address[start..]);
            }
        }
        Self(logins)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `message` with stars in place of each login.
    pub fn hide(&self, mut message: String) -> String {
        for login in &self.0 {
            message = message.replace(login, "***");
        }
        message
    }
}

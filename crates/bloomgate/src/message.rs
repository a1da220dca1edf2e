//! The text of an error. It may name options, which the command and Python spell differently.

use std::fmt;

/// An option that would cure an error, by its keyword, such as `no_header`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// An option whose value is the user's to choose: `--fields`, or `fields=`.
    Option(&'static str),
    /// An option to turn on: `--no-header`, or `no_header=True`.
    Switch(&'static str),
    /// An option with the value to give it: `--format csv`, or `format="csv"`.
    Value(&'static str, String),
}

/// How an interface writes options.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Spelling {
    /// As the command's flags.
    #[default]
    Flags,
    /// As Python's keyword arguments.
    Keywords,
}

impl Hint {
    pub(crate) fn value(option: &'static str, value: impl ToString) -> Self {
        Self::Value(option, value.to_string())
    }

    /// The hint as a user of that interface would type it.
    pub fn spelled(&self, spelling: Spelling) -> String {
        let flag = |option: &str| format!("--{}", option.replace('_', "-"));
        match (spelling, self) {
            (Spelling::Flags, Self::Option(option) | Self::Switch(option)) => flag(option),
            // The value of this flag is optional, so it must be attached.
            (Spelling::Flags, Self::Value("normalize", value)) => format!("--normalize={value}"),
            (Spelling::Flags, Self::Value(option, value)) => format!("{} {value}", flag(option)),
            (Spelling::Keywords, Self::Option(option)) => format!("{option}="),
            (Spelling::Keywords, Self::Switch(option)) => format!("{option}=True"),
            (Spelling::Keywords, Self::Value(option, value)) => format!("{option}={value:?}"),
        }
    }
}

/// A cause and its cure. It reads as text, with its hints spelled as flags unless
/// [`Error::spelled`](crate::Error::spelled) says otherwise.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Message {
    parts: Vec<Part>,
    text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Text(String),
    Hint(Hint),
}

impl Message {
    /// The options that the message names.
    pub fn hints(&self) -> impl Iterator<Item = &Hint> {
        self.parts.iter().filter_map(|part| match part {
            Part::Hint(hint) => Some(hint),
            Part::Text(_) => None,
        })
    }

    /// Adds `more` at the end.
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        let more = more.into();
        self.parts.extend(more.parts);
        self.text += &more.text;
        self
    }

    pub(crate) fn respell(&mut self, spelling: Spelling) {
        self.text.clear();
        for part in &self.parts {
            match part {
                Part::Text(text) => self.text += text,
                Part::Hint(hint) => self.text += &hint.spelled(spelling),
            }
        }
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self {
            parts: vec![Part::Text(text.clone())],
            text,
        }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_string().into()
    }
}

impl From<Hint> for Message {
    fn from(hint: Hint) -> Self {
        Self {
            text: hint.spelled(Spelling::Flags),
            parts: vec![Part::Hint(hint)],
        }
    }
}

impl std::ops::Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Message {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// Joins texts, hints and messages: `message!["name a field with ", Hint::Option("fields")]`.
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        $crate::Message::default()$(.then($part))+
    };
}
pub(crate) use message;

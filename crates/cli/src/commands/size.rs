//! `bloomgate size`.

use bloomgate::jobs::Sizing;
use bloomgate::{Result, units};

use super::Outcome;
use crate::flags::SizeFlags;
use crate::render::{Summary, sizing_table};

/// Show how much memory a filter needs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bloomgate size --capacity 10M
  bloomgate size --capacity 1e9 --error-rate 1e-6 --headroom 1")]
pub struct Flags {
    /// The number of distinct keys, such as 50000 or 10M
    #[arg(long, value_name = "N", default_value = "1M", value_parser = units::parse_count)]
    capacity: u64,
    #[command(flatten)]
    size: SizeFlags,
}

#[derive(serde::Serialize)]
struct Report {
    sizing: Vec<Sizing>,
}

impl Summary for Report {
    fn summary(&self) -> String {
        sizing_table(&self.sizing)
    }
}

impl Flags {
    pub fn run(&self) -> Result<Outcome> {
        let sizing = self.size.options().run(self.capacity)?;
        Ok(Outcome::done(&Report { sizing }))
    }
}

mod findings;

pub use findings::{Assessment, AuditVerdict, Finding, Fix, Problem, Severity};

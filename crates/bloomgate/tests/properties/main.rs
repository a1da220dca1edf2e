//! The fast readers and the jobs against naive references, at any chunk size, thread count and
//! memory cap.

// What the tests are made of.
mod folder;
mod reference;
mod rows;
mod sweep;

// The tests.
mod audit;
mod contamination;
mod dedupe;
mod fingerprint;
mod inspect;
mod leakage;
mod prep;
mod readers;
mod similar;
mod windows;

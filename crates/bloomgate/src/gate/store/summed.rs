use std::io::{self, Read, Write};

/// A reader or a writer that counts and sums the bytes that pass through it.
pub(super) struct Summed<T> {
    inner: T,
    hasher: crc32fast::Hasher,
    count: u64,
}

/// The bytes that have passed through a [`Summed`].
pub(super) struct Tally {
    pub(super) checksum: u64,
    pub(super) count: u64,
}

impl<T> Summed<T> {
    pub(super) fn new(inner: T) -> Self {
        Self {
            inner,
            hasher: crc32fast::Hasher::new(),
            count: 0,
        }
    }

    pub(super) fn finish(self) -> Tally {
        Tally {
            checksum: self.hasher.finalize().into(),
            count: self.count,
        }
    }

    fn note(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.count += bytes.len() as u64;
    }
}

impl<T: Write> Write for Summed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.note(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<T: Read> Read for Summed<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(bytes)?;
        self.note(&bytes[..count]);
        Ok(count)
    }
}

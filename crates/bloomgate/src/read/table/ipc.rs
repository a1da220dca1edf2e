//! Arrow IPC, as a file (Feather) or as a stream (what Hugging Face saves).

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::CompressionType;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};

use super::damage::damaged;
use super::{BatchReader, Storage};
use crate::Result;
use crate::error::InFile;
use crate::read::{Format, Input, Reader, Source};

/// The word that starts and ends a file. A stream has none.
const MAGIC: &[u8] = b"ARROW1";
const END_OF_STREAM: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];
/// Each message starts with a marker of this size, and then the length of its header.
const MARKER_BYTES: u64 = 4;
const LENGTH_BYTES: usize = size_of::<u32>();

pub(super) fn open(input: &Input, index: usize, path: &Path) -> Result<Box<dyn Reader>> {
    let name = &input.name;
    let mut file = File::open(path).in_file(name)?;
    let stream = read_at(&mut file, SeekFrom::Start(0), MAGIC.len()).in_file(name)? != MAGIC;
    // The decoder takes a stream that is cut between two batches for a whole one.
    if stream && !has_end_marker(&mut file) {
        return Err(damaged(name, Format::Arrow, "its end marker is missing"));
    }
    let codec = codec(&mut file, stream);
    file.rewind().in_file(name)?;
    let fail = |error| damaged(name, Format::Arrow, error);
    let file = BufReader::new(file);
    let batches: Box<dyn RecordBatchReader + Send> = if stream {
        let current = StreamReader::try_new(file, None).map_err(fail)?;
        Box::new(JoinedStreams { current })
    } else {
        Box::new(FileReader::try_new(file, None).map_err(fail)?)
    };
    let source = Source::of_table(
        input,
        index,
        batches.schema(),
        Storage::Ipc { stream, codec },
    );
    Ok(BatchReader::whole(source, batches))
}

fn has_end_marker(file: &mut File) -> bool {
    let length = END_OF_STREAM.len();
    read_at(file, SeekFrom::End(-(length as i64)), length).is_ok_and(|end| end == END_OF_STREAM)
}

/// The batches of one stream, or of several that were joined with `cat`. The decoder alone would
/// stop at the end of the first.
struct JoinedStreams {
    current: StreamReader<BufReader<File>>,
}

impl JoinedStreams {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        loop {
            let batch = self.current.next().transpose()?;
            if batch.is_some() || self.current.get_mut().fill_buf()?.is_empty() {
                return Ok(batch);
            }
            self.open_next_stream()?;
        }
    }

    fn open_next_stream(&mut self) -> Result<(), ArrowError> {
        let position = self.current.get_mut().stream_position()?;
        let mut file = self.current.get_ref().get_ref().try_clone()?;
        file.seek(SeekFrom::Start(position))?;
        let next = StreamReader::try_new(BufReader::new(file), None)?;
        if next.schema().fields() != self.current.schema().fields() {
            let cause = "it joins streams with different columns";
            return Err(ArrowError::IpcError(cause.into()));
        }
        self.current = next;
        Ok(())
    }
}

impl Iterator for JoinedStreams {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

impl RecordBatchReader for JoinedStreams {
    fn schema(&self) -> SchemaRef {
        self.current.schema()
    }
}

/// Up to `length` bytes from `position`.
fn read_at(file: &mut File, position: SeekFrom, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(position)?;
    file.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn length_at(file: &mut File, position: SeekFrom) -> Option<u32> {
    let bytes = read_at(file, position, LENGTH_BYTES).ok()?;
    Some(u32::from_le_bytes(bytes.try_into().ok()?))
}

/// The compression of the first batch, which the decoders do not tell.
fn codec(file: &mut File, stream: bool) -> Option<CompressionType> {
    let offset = if stream {
        offset_after_schema(file)?
    } else {
        offset_in_footer(file)?
    };
    let length = length_at(file, SeekFrom::Start(offset.checked_add(MARKER_BYTES)?))?;
    let header = read_at(file, SeekFrom::Current(0), length as usize).ok()?;
    let message = arrow_ipc::root_as_message(&header).ok()?;
    let batch = message
        .header_as_record_batch()
        .or_else(|| message.header_as_dictionary_batch()?.data())?;
    Some(batch.compression()?.codec())
}

/// Where a stream's first batch starts: after its first message, which is the schema.
fn offset_after_schema(file: &mut File) -> Option<u64> {
    let schema_length = length_at(file, SeekFrom::Start(MARKER_BYTES))?;
    Some(MARKER_BYTES + LENGTH_BYTES as u64 + u64::from(schema_length))
}

/// Where a file's first batch starts. A file ends with its footer, the footer's length and
/// [`MAGIC`].
fn offset_in_footer(file: &mut File) -> Option<u64> {
    let footer_end = -((LENGTH_BYTES + MAGIC.len()) as i64);
    let length = length_at(file, SeekFrom::End(footer_end))?;
    let footer_start = footer_end - i64::from(length);
    let footer = read_at(file, SeekFrom::End(footer_start), length as usize).ok()?;
    let batches = arrow_ipc::root_as_footer(&footer).ok()?.recordBatches()?;
    Some(batches.iter().next()?.offset() as u64)
}

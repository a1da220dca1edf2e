//! Arrow IPC, as a file (Feather) or as a stream (what Hugging Face saves).

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_ipc::CompressionType;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;

use super::{BatchReader, Storage, damaged};
use crate::Result;
use crate::error::InFile;
use crate::read::{Format, Input, Reader, Source};

const MAGIC: &[u8] = b"ARROW1";
const END_OF_STREAM: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];

pub(super) fn open(input: &Input, index: usize, path: &Path) -> Result<Box<dyn Reader>> {
    let mut file = File::open(path).in_file(&input.name)?;
    let fail = |cause: &dyn std::fmt::Display| damaged(&input.name, Format::Arrow, cause);
    let stream = read_at(&mut file, SeekFrom::Start(0), MAGIC.len()).in_file(&input.name)? != MAGIC;
    // The decoder takes a stream that is cut between two batches for a whole one.
    if stream
        && read_at(&mut file, SeekFrom::End(-8), 8)
            .ok()
            .is_none_or(|end| end != END_OF_STREAM)
    {
        return Err(fail(&"its end marker is missing"));
    }
    let codec = codec(&mut file, stream);
    file.rewind().in_file(&input.name)?;
    let batches: Box<dyn RecordBatchReader + Send> = match stream {
        true => Box::new(streams(BufReader::new(file)).map_err(|error| fail(&error))?),
        false => {
            Box::new(FileReader::try_new(BufReader::new(file), None).map_err(|error| fail(&error))?)
        }
    };
    let source = Source::of_table(
        input,
        index,
        Format::Arrow,
        batches.schema(),
        Storage::Ipc { stream, codec },
    );
    Ok(BatchReader::whole(source, batches))
}

/// The batches of one stream, or of several that were joined with `cat`. The decoder stops at the first one's end.
fn streams(
    file: BufReader<File>,
) -> std::result::Result<impl RecordBatchReader + Send, ArrowError> {
    let mut stream = StreamReader::try_new(file, None)?;
    let schema = stream.schema();
    let mut next = move || loop {
        let batch = stream.next().transpose()?;
        if batch.is_some() || stream.get_mut().fill_buf()?.is_empty() {
            return Ok(batch);
        }
        let (fields, position) = (
            stream.schema().fields().clone(),
            stream.get_mut().stream_position()?,
        );
        let mut file = BufReader::new(stream.get_ref().get_ref().try_clone()?);
        file.seek(SeekFrom::Start(position))?;
        stream = StreamReader::try_new(file, None)?;
        if *stream.schema().fields() != fields {
            return Err(ArrowError::IpcError(
                "it joins streams with different columns".into(),
            ));
        }
    };
    Ok(RecordBatchIterator::new(
        std::iter::from_fn(move || next().transpose()),
        schema,
    ))
}

fn read_at(file: &mut File, position: SeekFrom, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(position)?;
    file.take(length as u64)
        .read_to_end(&mut bytes)
        .map(|_| bytes)
}

/// The compression of the first batch, which the readers do not tell.
fn codec(file: &mut File, stream: bool) -> Option<CompressionType> {
    let mut length_at = |position| {
        Some(u32::from_le_bytes(
            read_at(file, position, 4).ok()?.try_into().ok()?,
        ))
    };
    let message = if stream {
        8 + u64::from(length_at(SeekFrom::Start(4))?)
    } else {
        let length = length_at(SeekFrom::End(-10))?;
        let footer = read_at(
            file,
            SeekFrom::End(-10 - i64::from(length)),
            length as usize,
        )
        .ok()?;
        arrow_ipc::root_as_footer(&footer)
            .ok()?
            .recordBatches()?
            .iter()
            .next()?
            .offset() as u64
    };
    let length = u32::from_le_bytes(
        read_at(file, SeekFrom::Start(message.checked_add(4)?), 4)
            .ok()?
            .try_into()
            .ok()?,
    );
    let header = read_at(file, SeekFrom::Current(0), length as usize).ok()?;
    let message = arrow_ipc::root_as_message(&header).ok()?;
    let batch = message
        .header_as_record_batch()
        .or_else(|| message.header_as_dictionary_batch()?.data())?;
    Some(batch.compression()?.codec())
}

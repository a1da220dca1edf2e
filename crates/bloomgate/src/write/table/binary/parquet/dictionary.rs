//! The pages of a categorical column. Readers take the categories from its dictionary page, and the `parquet` crate
//! would fill that with only the values in use, in order of their first row.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt16Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::{ColumnChunk, Result};
use crate::write::table::arrays::cast;
use crate::write::table::binary::categories::Categories;

/// More than this are data rather than categories, and must not stay behind once their rows are dropped.
const MOST_CATEGORY_BYTES: usize = 128 << 10;

/// The chunk for `batches` in place of the one that the crate `encoded`, if they are of few categories of text.
pub(super) fn in_order(
    batches: &[ArrayRef],
    encoded: &ColumnCloseResult,
) -> Result<Option<ColumnChunk>> {
    let wide = DataType::Dictionary(DataType::UInt16.into(), DataType::Utf8.into());
    let (mut categories, mut codes, mut names) = (Categories::default(), Vec::new(), Vec::new());
    let mut count = 0;
    for batch in batches {
        let own = batch.as_any_dictionary().values();
        if !own.data_type().is_string()
            || own.null_count() > 0
            || own.len() > MOST_CATEGORY_BYTES / 4
        {
            return Ok(None);
        }
        let recoded = categories.recode(&cast(batch, &wide)?)?;
        let recoded = recoded.as_dictionary::<UInt16Type>();
        for name in recoded
            .values()
            .as_string::<i32>()
            .iter()
            .skip(count)
            .flatten()
        {
            names.extend([&(name.len() as u32).to_le_bytes(), name.as_bytes()].concat());
        }
        count = recoded.values().len();
        codes.extend(recoded.keys());
        if names.len() > MOST_CATEGORY_BYTES {
            return Ok(None);
        }
    }
    if count == 0 {
        return Ok(None);
    }
    let (buf, num_values) = (names.into(), count as u32);
    let dictionary = Page::DictionaryPage {
        buf,
        num_values,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    };
    let is_nullable = encoded.metadata.column_descr().max_def_level() > 0;
    chunk([dictionary, data_page(&codes, count, is_nullable)], encoded).map(Some)
}

/// One run of the format's bit-packed encoding, which holds its values in eights.
fn packed_run(mut bits: Vec<u8>, count: usize, width: usize) -> Vec<u8> {
    bits.resize(count.div_ceil(8) * width, 0);
    let (mut header, mut run) = (count.div_ceil(8) << 1 | 1, Vec::new());
    while header >= 0x80 {
        run.push(header as u8 | 0x80);
        header >>= 7;
    }
    run.push(header as u8);
    [run, bits].concat()
}

fn data_page(codes: &[Option<u16>], categories: usize, is_nullable: bool) -> Page {
    let mut page = Vec::new();
    if is_nullable {
        let valid = BooleanBuffer::collect_bool(codes.len(), |row| codes[row].is_some());
        let levels = packed_run(valid.values().into(), codes.len(), 1);
        page.extend(
            (levels.len() as u32)
                .to_le_bytes()
                .into_iter()
                .chain(levels),
        );
    }
    let (width, present) = (
        categories.next_power_of_two().ilog2().max(1) as usize,
        codes.iter().flatten(),
    );
    let bits: BooleanBuffer = present
        .clone()
        .flat_map(|code| (0..width).map(move |bit| code >> bit & 1 == 1))
        .collect();
    page.push(width as u8);
    page.extend(packed_run(bits.values().into(), present.count(), width));
    Page::DataPage {
        buf: page.into(),
        num_values: codes.len() as u32,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    }
}

fn chunk(pages: [Page; 2], encoded: &ColumnCloseResult) -> Result<ColumnChunk> {
    let (mut bytes, mut last_page) = (TrackedWrite::new(Vec::new()), 0);
    for page in pages {
        let size = page.buffer().len();
        last_page = SerializedPageWriter::new(&mut bytes)
            .write_page(CompressedPage::new(page, size))?
            .offset;
    }
    let bytes = bytes.into_inner()?;
    let mut metadata = ColumnChunkMetaData::builder(encoded.metadata.column_descr_ptr())
        .set_compression(Compression::UNCOMPRESSED)
        .set_encodings(vec![
            Encoding::PLAIN,
            Encoding::RLE,
            Encoding::RLE_DICTIONARY,
        ])
        .set_num_values(encoded.metadata.num_values())
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(bytes.len() as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(last_page as i64);
    if let Some(statistics) = encoded.metadata.statistics() {
        metadata = metadata.set_statistics(statistics.clone());
    }
    let (bytes_written, rows_written, metadata) =
        (bytes.len() as u64, encoded.rows_written, metadata.build()?);
    let (bloom_filter, column_index, offset_index) = Default::default();
    let about = ColumnCloseResult {
        bytes_written,
        rows_written,
        metadata,
        bloom_filter,
        column_index,
        offset_index,
    };
    Ok(ColumnChunk::Categorical(bytes.into(), about))
}

//! A categorical column, written so that its categories keep their order.
//!
//! Readers take the categories from the column's dictionary page. The `parquet` crate (60.3) fills
//! that page with only the values in use, in the order of their first rows, even for an Arrow
//! dictionary. No writer property changes that, and a column writer cannot be handed a dictionary
//! or an encoder. The crate's encoders and codecs are public only under its `experimental` feature.
//!
//! So the crate's column writer is first given a *primer*: one page of rows that use each category
//! in order. The primer fixes the dictionary, and its data page is then left out of the file.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt16Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnCloseResult, ColumnWriterImpl};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::errors::ParquetError;
use parquet::file::properties::{
    DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT, EnabledStatistics, WriterProperties,
};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::{ColumnChunk, Result};
use crate::write::table::arrays::cast;
use crate::write::table::binary::categories::Categories;

/// Values past this size are data rather than categories, and must not stay in the file once their
/// rows are dropped.
const MOST_CATEGORY_BYTES: usize = 128 << 10;
/// A dictionary page has each category's length before its text.
const LENGTH_BYTES: usize = size_of::<u32>();

/// One row group's part of a column that has few categories, all of them text.
pub(super) struct Categorical {
    categories: Vec<ByteArray>,
    /// For each row, the position of its category, or `None` for a null.
    codes: Vec<Option<u16>>,
}

impl Categorical {
    /// Joins dictionary arrays. Returns `None` unless their values are few and are text.
    pub(super) fn of(arrays: &[ArrayRef]) -> Result<Option<Self>> {
        let common_type = DataType::Dictionary(DataType::UInt16.into(), DataType::Utf8.into());
        let mut known = Categories::default();
        let mut categories = Vec::new();
        let mut category_bytes = 0;
        let mut codes = Vec::new();
        for array in arrays {
            let values = array.as_any_dictionary().values();
            if !values.data_type().is_string()
                || values.null_count() > 0
                || values.len() > MOST_CATEGORY_BYTES / LENGTH_BYTES
            {
                return Ok(None);
            }
            let recoded = known.recode(&cast(array, &common_type)?)?;
            let recoded = recoded.as_dictionary::<UInt16Type>();
            let names = recoded.values().as_string::<i32>();
            for new_code in categories.len()..names.len() {
                let name = names.value(new_code);
                category_bytes += LENGTH_BYTES + name.len();
                categories.push(ByteArray::from(name));
            }
            if category_bytes > MOST_CATEGORY_BYTES {
                return Ok(None);
            }
            codes.extend(recoded.keys());
        }
        if categories.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { categories, codes }))
    }

    /// The chunk that stands in for `usual`, which the crate made of the same rows. The codec and
    /// the statistics are taken from there.
    pub(super) fn encode(&self, usual: &ColumnCloseResult) -> Result<ColumnChunk> {
        // A page ends only when it is full, so the primer has as many rows as any page.
        let page_rows = DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT
            .min(self.codes.len())
            .max(self.categories.len());
        let all_codes = (0..self.categories.len()).map(|code| Some(code as u16));
        let primer: Vec<_> = all_codes.cycle().take(page_rows).collect();

        let properties = WriterProperties::builder()
            .set_compression(usual.metadata.compression())
            .set_data_page_row_count_limit(page_rows)
            // The statistics and the index would count the primer.
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .build();
        let mut bytes = TrackedWrite::new(Vec::new());
        let pages = WithoutPrimer {
            pages: SerializedPageWriter::new(&mut bytes),
            primer_rows: Some(page_rows),
            bytes_written: 0,
        };
        let column = usual.metadata.column_descr_ptr();
        let mut writer = ColumnWriterImpl::new(column, Arc::new(properties), Box::new(pages));
        self.write_rows(&primer, &mut writer)?;
        for codes in self.codes.chunks(page_rows) {
            self.write_rows(codes, &mut writer)?;
        }

        let mut summary = writer.close()?;
        let mut metadata = summary.metadata.into_builder().clear_page_encoding_stats();
        if let Some(statistics) = usual.metadata.statistics() {
            metadata = metadata.set_statistics(statistics.clone());
        }
        summary.metadata = metadata.build()?;
        summary.rows_written = usual.rows_written;
        let pages = bytes.into_inner()?.into();
        Ok(ColumnChunk::Categorical { pages, summary })
    }

    fn write_rows(
        &self,
        codes: &[Option<u16>],
        writer: &mut ColumnWriterImpl<ByteArrayType>,
    ) -> Result<()> {
        let category = |code: &u16| self.categories[usize::from(*code)].clone();
        let values: Vec<_> = codes.iter().flatten().map(category).collect();
        let is_nullable = writer.get_descriptor().max_def_level() > 0;
        if is_nullable {
            let levels: Vec<_> = codes.iter().map(|code| i16::from(code.is_some())).collect();
            writer.write_batch(&values, Some(&levels), None)?;
        } else {
            writer.write_batch(&values, None, None)?;
        }
        Ok(())
    }
}

/// Writes every page but the first data page.
struct WithoutPrimer<'a> {
    pages: SerializedPageWriter<'a, Vec<u8>>,
    /// The primer's length, until its page has come.
    primer_rows: Option<usize>,
    bytes_written: u64,
}

impl PageWriter for WithoutPrimer<'_> {
    fn write_page(&mut self, page: CompressedPage) -> parquet::errors::Result<PageWriteSpec> {
        if page.compressed_page().is_data_page()
            && let Some(primer_rows) = self.primer_rows.take()
        {
            // If the crate ever cut pages elsewhere, rows would be lost or invented.
            if page.num_values() as usize != primer_rows {
                let problem = "the categories did not fill exactly one page";
                return Err(ParquetError::General(problem.into()));
            }
            // To the column writer, this is a data page with no rows and no bytes.
            let mut empty_page = PageWriteSpec::new();
            empty_page.page_type = page.page_type();
            empty_page.offset = self.bytes_written;
            return Ok(empty_page);
        }
        let written = self.pages.write_page(page)?;
        self.bytes_written += written.bytes_written;
        Ok(written)
    }

    fn close(&mut self) -> parquet::errors::Result<()> {
        self.pages.close()
    }
}

//! Text in columns and paragraphs.

use comfy_table::{CellAlignment, Table, presets};

/// The spaces before each column.
const INDENT: u16 = 2;

/// Indented columns. `alignment` has a letter for each: `l` for left, or `r` for right.
pub(super) fn table(alignment: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    for (column, side) in table.column_iter_mut().zip(alignment.chars()) {
        column.set_padding((INDENT, 0));
        column.set_cell_alignment(match side {
            'r' => CellAlignment::Right,
            _ => CellAlignment::Left,
        });
    }
    table.trim_fmt()
}

/// A row of a [`table`], from cells of any types.
pub(super) fn row<const N: usize>(cells: [&dyn ToString; N]) -> Vec<String> {
    cells.iter().map(|cell| cell.to_string()).collect()
}

/// A titled [`table`], or nothing if there are no rows.
pub(super) fn section(
    title: &str,
    alignment: &str,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    if rows.is_empty() {
        return String::new();
    }
    format!("{title}\n{}", table(alignment, rows))
}

/// The parts that are not empty, with a blank line between them.
pub(super) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    join_unless_empty(parts, "\n\n")
}

/// The parts that are not empty, one under the other.
pub(super) fn lines(parts: impl IntoIterator<Item = String>) -> String {
    join_unless_empty(parts, "\n")
}

fn join_unless_empty(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(separator)
}

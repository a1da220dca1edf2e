//! The keys of JSON objects and the kind of each, which become a table's columns.

use arrow_schema::{Field, Fields};
use foldhash::HashMap;
use jiter::{Jiter, JiterError, Peek};

use super::Kind;
use crate::read::text::parser;
use crate::read::{BARE_COLUMN, MAX_COLUMNS};

/// How large JSON rows are as a table, in which every row has a cell for the keys of all others.
pub(crate) struct TableSize {
    pub(crate) columns: usize,
    /// The cells of the largest chunk, filled or not.
    pub(crate) cells: usize,
    /// The cells of all chunks that hold a value.
    pub(crate) filled: usize,
}

/// The members of all the objects at one place in some rows.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Members {
    /// The members in order of appearance.
    members: Vec<Member>,
    positions: HashMap<String, usize>,
    /// The position after the last that was asked for. Most rows have their keys in one order.
    next: usize,
    /// The most objects that one chunk had here.
    objects: usize,
    /// How many members all objects here had between them.
    filled: usize,
}

#[derive(Debug, Clone, PartialEq)]
struct Member {
    name: String,
    kind: Kind,
}

impl Member {
    /// How many columns the member makes if the keys at every depth are columns.
    fn column_count(&self) -> usize {
        self.kind.size_for(0).columns
    }
}

impl Members {
    /// The members that hold all `rows` that are valid JSON.
    pub(crate) fn of_json<'a>(rows: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        if let Ok(members) = Self::of_valid_json(rows.clone()) {
            return members;
        }
        // A malformed row may have left some of its keys, so start again without such rows.
        let valid = rows.filter(|row| Self::default().absorb_row(row).is_ok());
        Self::of_valid_json(valid).unwrap_or_default()
    }

    fn of_valid_json<'a>(rows: impl Iterator<Item = &'a [u8]>) -> Result<Self, JiterError> {
        let mut members = Self::default();
        for row in rows {
            members.absorb_row(row)?;
        }
        Ok(members)
    }

    fn absorb_row(&mut self, row: &[u8]) -> Result<(), JiterError> {
        let mut json = parser(row);
        let peek = json.peek()?;
        if peek == Peek::Object {
            self.absorb(&mut json, 0)?;
        } else {
            self.objects += 1;
            match self.entry(BARE_COLUMN) {
                Some(kind) => kind.absorb(&mut json, peek, 0)?,
                None => json.known_skip(peek)?,
            }
        }
        json.finish()
    }

    /// Widens the members to hold the object that is next in `json`.
    pub(super) fn absorb(&mut self, json: &mut Jiter, depth: usize) -> Result<(), JiterError> {
        self.objects += 1;
        let mut key = json.next_object()?;
        while let Some(name) = key {
            let kind = self.entry(name);
            let peek = json.peek()?;
            match kind {
                Some(kind) => kind.absorb(json, peek, depth)?,
                None => json.known_skip(peek)?,
            }
            self.filled += 1;
            key = json.next_key()?;
        }
        Ok(())
    }

    /// The kind of the member `name`, which is added if it is new. `None` for a new name once there
    /// are more than any table may have.
    fn entry(&mut self, name: &str) -> Option<&mut Kind> {
        let is_next = self
            .members
            .get(self.next)
            .is_some_and(|next| next.name == name);
        let position = if is_next {
            self.next
        } else if let Some(&position) = self.positions.get(name) {
            position
        } else if self.len() > MAX_COLUMNS {
            return None;
        } else {
            self.add(name)
        };
        self.next = if position + 1 < self.len() {
            position + 1
        } else {
            0
        };
        Some(&mut self.members[position].kind)
    }

    /// Adds a member, and gives its position.
    fn add(&mut self, name: &str) -> usize {
        let position = self.len();
        self.positions.insert(name.into(), position);
        self.members.push(Member {
            name: name.into(),
            kind: Kind::Null,
        });
        position
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn fields(&self) -> Fields {
        self.members
            .iter()
            .map(|member| Field::new(&member.name, member.kind.data_type(), true))
            .collect()
    }

    /// The first member that no column can hold.
    pub(crate) fn mixed(&self) -> Option<&str> {
        let mixed = self.members.iter().find(|member| member.kind.is_mixed())?;
        Some(&mixed.name)
    }

    /// Widens the members to hold the objects of another chunk too.
    pub(crate) fn merge(&mut self, other: Self) {
        self.objects = self.objects.max(other.objects);
        self.filled += other.filled;
        for member in other.members {
            if let Some(own) = self.entry(&member.name) {
                own.merge(member.kind);
            }
        }
    }

    /// The size of a table in which only the outermost keys are columns.
    pub(crate) fn flat_size(&self) -> TableSize {
        TableSize {
            columns: self.len(),
            cells: self.len().saturating_mul(self.objects),
            filled: self.filled,
        }
    }

    /// The size of a table in which the keys at every depth are columns.
    pub(crate) fn nested_size(&self) -> TableSize {
        self.size_for(self.objects)
    }

    /// The size of the columns that the members make in `slots` rows, or in more if a chunk had
    /// more objects. Each row has a cell for every key, even if its object is null.
    pub(super) fn size_for(&self, slots: usize) -> TableSize {
        let slots = slots.max(self.objects);
        let mut total = TableSize {
            columns: 0,
            cells: 0,
            filled: self.filled,
        };
        for member in &self.members {
            let size = member.kind.size_for(slots);
            total.columns += size.columns;
            total.filled += size.filled;
            total.cells = total.cells.saturating_add(size.cells);
        }
        total
    }

    /// The member that makes more columns than there are members, if one does.
    pub(crate) fn widest(&self) -> Option<&str> {
        let widest = self
            .members
            .iter()
            .max_by_key(|member| member.column_count())?;
        (widest.column_count() > self.len()).then_some(&widest.name)
    }
}

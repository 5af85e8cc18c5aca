//! The rows of one session, kept up one record at a time so that a long history costs a frame nothing.

use crate::markdown::{self, Block};
use crate::record::{Fields, Record};
use crate::view::View;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// `removed` rows at `index` gave way to `added` rows.
#[derive(Debug, PartialEq)]
pub struct Splice {
    pub index: usize,
    pub removed: usize,
    pub added: usize,
}

/// A message's `seq` and length: one of them changes whenever its text does.
type Revision = (u64, usize);
/// Rows sort by this. The second number orders those that follow one call.
type Place = (u64, u64);
type Blocks = Rc<[Block]>;

#[derive(Default)]
pub struct Transcript {
    tools_only: bool,
    rows: Vec<(Place, String)>,
    run_places: HashMap<String, Place>,
    splices: Vec<Splice>,
    active_run: Option<String>,
    prompts: BTreeMap<u64, String>,
    parsed: RefCell<HashMap<String, (Revision, Blocks)>>,
}

impl Transcript {
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn row(&self, index: usize) -> Option<&str> {
        self.rows.get(index).map(|(_, id)| id.as_str())
    }

    pub fn tools_only(&self) -> bool {
        self.tools_only
    }

    pub fn active_run(&self) -> Option<&str> {
        self.active_run.as_deref()
    }

    /// The approval or question that waits for the user.
    pub fn prompt(&self) -> Option<&str> {
        self.prompts.values().next().map(String::as_str)
    }

    pub fn take_splices(&mut self) -> Vec<Splice> {
        std::mem::take(&mut self.splices)
    }

    pub fn blocks(&self, message: &Record) -> Blocks {
        let (id, text) = (message.text("id"), message.text("text"));
        let revision = (message.number("seq"), text.len());
        let mut parsed = self.parsed.borrow_mut();
        if parsed.get(id).is_none_or(|(known, _)| *known != revision) {
            parsed.insert(id.into(), (revision, markdown::parse(text).into()));
        }
        parsed[id].1.clone()
    }

    pub(crate) fn rebuild(&mut self, view: &View, session: &str, tools_only: bool) {
        let mut splices = self.take_splices();
        splices.push(Splice { index: 0, removed: self.count(), added: 0 });
        *self = Self { tools_only, splices, ..Self::default() };
        view.records(session).into_iter().for_each(|record| self.update(record));
    }

    pub(crate) fn update(&mut self, record: &Record) {
        let (id, pos) = (record.text("id"), record.number("pos"));
        match (record.text("type"), record.text("status")) {
            ("run", "running" | "waiting" | "cancelling") => self.active_run = Some(id.into()),
            ("run", _) => drop(self.active_run.take_if(|active| active == id)),
            ("approval" | "question", "pending") => drop(self.prompts.insert(pos, id.into())),
            _ => drop(self.prompts.remove(&pos)),
        }
        let place = place(record);
        let before = (record["type"] == "run").then(|| self.run_places.insert(id.into(), place)).flatten();
        if let Some(before) = before.filter(|&before| before != place) {
            self.set_row(before, None);
        }
        self.set_row(place, self.shows(record).then_some(id));
    }

    fn set_row(&mut self, place: Place, id: Option<&str>) {
        match (self.rows.binary_search_by_key(&place, |(place, _)| *place), id) {
            (Ok(index), None) => {
                self.rows.remove(index);
                self.splices.push(Splice { index, removed: 1, added: 0 });
            }
            (Err(index), Some(id)) => {
                self.rows.insert(index, (place, id.into()));
                match self.splices.last_mut() {
                    Some(last) if (last.index..=last.index + last.added).contains(&index) => last.added += 1,
                    _ => self.splices.push(Splice { index, removed: 0, added: 1 }),
                }
            }
            _ => {}
        }
    }

    fn shows(&self, record: &Record) -> bool {
        let status = record.text("status");
        match record.text("type") {
            _ if record.has("removed") => false,
            "tool" | "job" => true,
            _ if self.tools_only => false,
            "message" => {
                status == "streaming" || ["text", "reasoning", "refusal"].iter().any(|it| !record.text(it).is_empty())
            }
            _ => crate::wording::remark(record).is_some(),
        }
    }
}

/// A run is born before its messages, but how it ended belongs after them, and a queued one after everything.
/// An approval follows its call, whose id ends in its `pos`.
fn place(record: &Record) -> Place {
    let pos = record.number("pos");
    let call = record.text("toolId").rsplit_once('-').and_then(|(_, number)| number.parse().ok());
    match (record.text("type"), record.text("status")) {
        ("run", "queued") => (u64::MAX, pos),
        ("run", _) => (record.number("seq"), 0),
        ("approval", _) => (call.unwrap_or(pos), pos),
        _ => (pos, 0),
    }
}

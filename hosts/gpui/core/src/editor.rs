//! The text of a field. Offsets are bytes, except where input methods speak: they count UTF-16 units.

use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;

const UNDO_STEPS: usize = 100;

#[derive(Clone, Copy)]
pub enum Motion {
    Left,
    Right,
    WordLeft,
    WordRight,
    LineStart,
    LineEnd,
}

#[derive(Default)]
pub struct Editor {
    text: String,
    anchor: usize,
    caret: usize,
    /// What an input method is still composing.
    marked: Option<Range<usize>>,
    history: Vec<(String, usize)>,
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn caret(&self) -> usize {
        self.caret
    }

    pub fn selection(&self) -> Range<usize> {
        self.anchor.min(self.caret)..self.anchor.max(self.caret)
    }

    pub fn marked(&self) -> Option<Range<usize>> {
        self.marked.clone()
    }

    pub fn unmark(&mut self) {
        self.marked = None;
    }

    pub fn move_to(&mut self, offset: usize, selecting: bool) {
        self.caret = self.text.floor_char_boundary(offset);
        if !selecting {
            self.anchor = self.caret;
        }
    }

    pub fn select_all(&mut self) {
        (self.anchor, self.caret) = (0, self.text.len());
    }

    pub fn travel(&mut self, motion: Motion, selecting: bool) {
        let (before, after) = self.text.split_at(self.caret);
        let collapses = !selecting && self.anchor != self.caret;
        let offset = match motion {
            Motion::Left if collapses => self.selection().start,
            Motion::Right if collapses => self.selection().end,
            Motion::Left => self.caret - before.graphemes(true).next_back().map_or(0, str::len),
            Motion::Right => self.caret + after.graphemes(true).next().map_or(0, str::len),
            Motion::WordLeft => before.unicode_word_indices().next_back().map_or(0, |(start, _)| start),
            Motion::WordRight => {
                self.caret + after.unicode_word_indices().next().map_or(after.len(), |(at, word)| at + word.len())
            }
            Motion::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Motion::LineEnd => self.caret + after.find('\n').unwrap_or(after.len()),
        };
        self.move_to(offset, selecting);
    }

    pub fn delete(&mut self, motion: Motion) {
        if self.anchor == self.caret {
            self.travel(motion, true);
        }
        self.replace(Some(self.selection()), "");
    }

    /// Without a range, it replaces what is being composed, or else the selection.
    pub fn replace(&mut self, range: Option<Range<usize>>, text: &str) {
        if self.marked.is_none() {
            self.history.push((self.text.clone(), self.caret));
            self.history.drain(..self.history.len().saturating_sub(UNDO_STEPS));
        }
        let range = range.or(self.marked.take()).unwrap_or(self.selection());
        self.text.replace_range(range.clone(), text);
        self.move_to(range.start + text.len(), false);
    }

    /// `selected` is within `text`, in UTF-16 units.
    pub fn compose(&mut self, range: Option<Range<usize>>, text: &str, selected: Option<Range<usize>>) {
        self.replace(range, text);
        let placed = self.caret - text.len()..self.caret;
        if let Some(selected) = selected {
            self.anchor = placed.start + byte_offset(text, selected.start);
            self.caret = placed.start + byte_offset(text, selected.end);
        }
        self.marked = Some(placed).filter(|placed| !placed.is_empty());
    }

    pub fn undo(&mut self) {
        if let Some((text, caret)) = self.history.pop() {
            (self.text, self.marked) = (text, None);
            self.move_to(caret, false);
        }
    }

    /// Adds text that was not typed, and leaves a composition or a caret within the text alone.
    pub fn append(&mut self, separator: &str, text: &str) {
        if text.is_empty() {
            return;
        }
        let follows = self.marked.is_none() && self.anchor == self.text.len() && self.caret == self.anchor;
        if !self.text.is_empty() {
            self.text.push_str(separator);
        }
        self.text.push_str(text);
        if follows {
            self.move_to(self.text.len(), false);
        }
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text
    }

    pub fn to_utf16(&self, range: Range<usize>) -> Range<usize> {
        let units = |offset| self.text[..self.text.floor_char_boundary(offset)].encode_utf16().count();
        units(range.start)..units(range.end)
    }

    pub fn to_bytes(&self, range: Range<usize>) -> Range<usize> {
        byte_offset(&self.text, range.start.min(range.end))..byte_offset(&self.text, range.end)
    }
}

fn byte_offset(text: &str, units: usize) -> usize {
    let mut passed = 0;
    let holding = text.char_indices().find(|(_, character)| {
        passed += character.len_utf16();
        passed > units
    });
    holding.map_or(text.len(), |(offset, _)| offset)
}

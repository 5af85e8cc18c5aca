//! Markdown as a flat list of styled blocks. HTML stays text, and an image is only its description and address.

use crate::wording::printable;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use std::mem;
use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub code: bool,
    pub link: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Inline {
    pub text: String,
    pub spans: Vec<(Range<usize>, Style)>,
}

#[derive(Debug, PartialEq)]
pub enum Content {
    Paragraph(Inline),
    Heading(u8, Inline),
    Code(String),
    Table(Vec<Vec<Inline>>),
    Rule,
}

#[derive(Debug, PartialEq)]
pub struct Block {
    pub content: Content,
    /// How many lists it is in.
    pub depth: usize,
    pub marker: Option<String>,
    pub quoted: bool,
}

pub fn parse(source: &str) -> Vec<Block> {
    let mut builder = Builder::default();
    for event in Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Start(tag) => builder.start(tag),
            Event::End(tag) => builder.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => builder.write(&text, builder.style()),
            Event::Code(text) => builder.write(&text, Style { code: true, ..builder.style() }),
            Event::SoftBreak | Event::HardBreak => builder.write("\n", builder.style()),
            Event::Rule => {
                builder.end_paragraph();
                builder.push(Content::Rule);
            }
            _ => {}
        }
    }
    builder.blocks
}

#[derive(Default)]
struct Builder {
    blocks: Vec<Block>,
    inline: Inline,
    styles: Vec<Style>,
    addresses: Vec<String>,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    marker: Option<String>,
    quotes: usize,
    rows: Vec<Vec<Inline>>,
    cells: Vec<Inline>,
}

impl Builder {
    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, text: &str, style: Style) {
        let start = self.inline.text.len();
        self.inline.text.push_str(&printable(text));
        if style != Style::default() {
            self.inline.spans.push((start..self.inline.text.len(), style));
        }
    }

    fn push(&mut self, content: Content) {
        self.blocks.push(Block {
            content,
            depth: self.lists.len(),
            marker: self.marker.take(),
            quoted: self.quotes > 0,
        });
    }

    fn end_paragraph(&mut self) {
        let inline = mem::take(&mut self.inline);
        if !inline.text.is_empty() {
            self.push(Content::Paragraph(inline));
        }
    }

    fn start(&mut self, tag: Tag) {
        let style = self.style();
        match tag {
            Tag::Strong => self.styles.push(Style { bold: true, ..style }),
            Tag::Emphasis => self.styles.push(Style { italic: true, ..style }),
            Tag::Strikethrough => self.styles.push(Style { struck: true, ..style }),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.styles.push(Style { link: true, ..style });
                self.addresses.push(dest_url.into_string());
            }
            block => {
                // The text of a tight list's item is in no paragraph, so nothing else ends it.
                self.end_paragraph();
                match (block, self.lists.last_mut()) {
                    (Tag::List(first), _) => self.lists.push(first),
                    (Tag::BlockQuote(_), _) => self.quotes += 1,
                    (Tag::Item, Some(Some(number))) => {
                        self.marker = Some(format!("{number}."));
                        *number += 1;
                    }
                    (Tag::Item, _) => self.marker = Some("•".into()),
                    _ => {}
                }
            }
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough => drop(self.styles.pop()),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                if let Some(address) = self.addresses.pop().filter(|it| !self.inline.text.ends_with(it)) {
                    self.write(&format!(" ({address})"), self.style());
                }
            }
            TagEnd::Heading(level) => {
                let inline = mem::take(&mut self.inline);
                self.push(Content::Heading(level as u8, inline));
            }
            TagEnd::CodeBlock => {
                let code = mem::take(&mut self.inline).text;
                self.push(Content::Code(code.trim_end_matches('\n').into()));
            }
            TagEnd::TableCell => self.cells.push(mem::take(&mut self.inline)),
            TagEnd::TableHead | TagEnd::TableRow => self.rows.push(mem::take(&mut self.cells)),
            TagEnd::Table => {
                let rows = mem::take(&mut self.rows);
                self.push(Content::Table(rows));
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            _ => self.end_paragraph(),
        }
    }
}

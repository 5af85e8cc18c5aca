use crate::look::{ACCENT, BORDER, PANEL, QUIET, SHADE, code, link, rest, stack};
use gpui::{
    App, ClipboardItem, Div, ElementId, FontStyle, FontWeight, HighlightStyle, Stateful, StrikethroughStyle,
    StyledText, div, prelude::*, px, rgb,
};
use yuuki_core::markdown::{Block, Content, Inline, Style};

const INDENT: f32 = 24.;

pub fn draw(blocks: &[Block], cx: &App) -> Div {
    stack().children(blocks.iter().enumerate().map(|(index, block)| {
        let marker = div().flex_none().min_w(px(INDENT)).text_color(rgb(QUIET)).children(block.marker.clone());
        div()
            .flex()
            .when(block.quoted, |it| it.pl_3().border_l_2().border_color(rgb(BORDER)).text_color(rgb(QUIET)))
            .when(block.depth > 0, |it| it.child(marker.ml(px(INDENT * (block.depth - 1).min(8) as f32))))
            .child(rest().child(content(&block.content, index, cx)))
    }))
}

/// Shown while the pointer is over `group`.
pub fn copy(id: impl Into<ElementId>, group: &'static str, text: String) -> Stateful<Div> {
    link(id, "Copy")
        .px_1()
        .bg(rgb(PANEL))
        .opacity(0.)
        .group_hover(group, |style| style.opacity(1.))
        .on_click(move |_, _, cx| cx.write_to_clipboard(ClipboardItem::new_string(text.clone())))
}

fn content(content: &Content, index: usize, cx: &App) -> Div {
    match content {
        Content::Paragraph(text) => div().child(inline(text)),
        Content::Heading(level, text) => {
            let size = px(21. - 2. * f32::from(*level.min(&3)));
            div().pt_1().text_size(size).font_weight(FontWeight::SEMIBOLD).child(inline(text))
        }
        Content::Code(text) => {
            let frame = div().group("code").relative().px_3().py_2().rounded_md().bg(rgb(PANEL));
            let copy = copy(("code", index), "code", text.clone()).absolute().top_1().right_3();
            frame.child(code(cx).child(text.clone())).child(copy)
        }
        Content::Table(rows) => div().children(rows.iter().enumerate().map(|(index, cells)| {
            let row = div().flex().border_b_1().border_color(rgb(BORDER));
            row.when(index == 0, |it| it.font_weight(FontWeight::SEMIBOLD))
                .children(cells.iter().map(|cell| rest().pr_3().py_1().child(inline(cell))))
        })),
        Content::Rule => div().my_2().h(px(1.)).bg(rgb(BORDER)),
    }
}

fn inline(inline: &Inline) -> StyledText {
    let spans = inline.spans.iter().map(|(range, style)| (range.clone(), highlight(*style)));
    StyledText::new(inline.text.clone()).with_highlights(spans)
}

fn highlight(style: Style) -> HighlightStyle {
    HighlightStyle {
        font_weight: style.bold.then_some(FontWeight::BOLD),
        font_style: style.italic.then_some(FontStyle::Italic),
        strikethrough: style.struck.then_some(StrikethroughStyle { thickness: px(1.), color: None }),
        background_color: style.code.then(|| rgb(SHADE).into()),
        color: style.link.then(|| rgb(ACCENT).into()),
        ..Default::default()
    }
}

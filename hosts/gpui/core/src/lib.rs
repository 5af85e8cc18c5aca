//! All of the host that needs no window. [`desk::Desk`] is the way in.

pub mod client;
pub mod desk;
pub mod dictation;
pub mod editor;
pub mod lines;
pub mod link;
pub mod markdown;
pub mod record;
pub mod transcript;
pub mod view;
pub mod wording;

//! All of the host that needs no window. [`app_state::AppState`] is the way in.

pub mod app_state;
pub mod client;
pub mod dictation;
pub mod editor;
pub mod lines;
pub mod link;
pub mod markdown;
pub mod record;
pub mod transcript;
pub mod view;
pub mod wording;

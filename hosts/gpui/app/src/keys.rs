//! The window's shortcuts. `secondary` is Cmd on macOS and Ctrl elsewhere. Editing keys are in `field`.

use gpui::{App, KeyBinding, Menu, MenuItem, actions};

actions!(yuuki, [Allow, Deny, Dictate, NewSession, NextSession, Quit, Search, Stop, ToolsOnly]);

pub fn bind(cx: &mut App) {
    cx.bind_keys([
        KeyBinding::new("secondary-shift-y", Allow, None),
        KeyBinding::new("secondary-shift-n", Deny, None),
        KeyBinding::new("secondary-d", Dictate, None),
        KeyBinding::new("secondary-n", NewSession, None),
        KeyBinding::new("ctrl-tab", NextSession, None),
        KeyBinding::new("secondary-q", Quit, None),
        KeyBinding::new("secondary-f", Search, None),
        KeyBinding::new("secondary-.", Stop, None),
        KeyBinding::new("secondary-t", ToolsOnly, None),
    ]);
    cx.on_action(|_: &Quit, cx| cx.quit());
    let items = vec![MenuItem::action("New Session", NewSession), MenuItem::action("Quit Yuuki", Quit)];
    cx.set_menus(vec![Menu { name: "Yuuki".into(), items }]);
}

mod composer;
mod field;
mod keys;
mod look;
mod markdown;
mod prompt;
mod rows;
mod shell;
mod sidebar;

use gpui::{App, AppContext, Application, Bounds, Entity, TitlebarOptions, WindowBounds, WindowOptions, px, size};
use std::process::{Command, ExitCode};
use std::time::Duration;
use yuuki_core::{app_state::AppState, link::Events};

const USAGE: &str =
    "usage: yuuki-gpui [-- COMMAND...]\n\nCOMMAND speaks Yuuki's protocol. The default is `yuuki serve`.";
/// Lines that arrive within this time are drawn together.
const BATCH: Duration = Duration::from_millis(16);

fn main() -> ExitCode {
    let Some(command) = runtime_command() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    Application::new().run(|cx| {
        let (app_state, events) = AppState::start(command);
        let app_state = cx.new(|_| app_state);
        pump(events, app_state.clone(), cx);
        look::choose_fonts(cx);
        keys::bind(cx);
        open_window(app_state, cx);
    });
    ExitCode::SUCCESS
}

fn runtime_command() -> Option<Command> {
    let given: Vec<_> = std::env::args_os().skip(1).collect();
    let (program, arguments) = match given.as_slice() {
        [] => ("yuuki".into(), vec!["serve".into()]),
        [dashes, program, arguments @ ..] if dashes == "--" => (program.clone(), arguments.to_vec()),
        _ => return None,
    };
    let mut command = Command::new(program);
    command.args(arguments);
    Some(command)
}

fn pump(events: Events, app_state: Entity<AppState>, cx: &mut App) {
    cx.spawn(async move |cx| {
        while let Ok(first) = events.recv().await {
            let waiting = (0..events.len()).map_while(|_| events.try_recv().ok());
            let handled = app_state.update(cx, |app_state, cx| {
                std::iter::once(first).chain(waiting).for_each(|event| app_state.handle(event));
                cx.notify();
            });
            if handled.is_err() {
                return;
            }
            cx.background_executor().timer(BATCH).await;
        }
    })
    .detach();
}

fn open_window(app_state: Entity<AppState>, cx: &mut App) {
    let options = WindowOptions {
        window_bounds: Some(WindowBounds::Windowed(Bounds::centered(None, size(px(1100.), px(760.)), cx))),
        window_min_size: Some(size(px(760.), px(520.))),
        titlebar: Some(TitlebarOptions { title: Some("Yuuki".into()), ..Default::default() }),
        app_id: Some("yuuki".into()),
        ..Default::default()
    };
    let closing = app_state.clone();
    cx.on_app_quit(move |cx| {
        closing.update(cx, |app_state, _| app_state.client.close());
        async {}
    })
    .detach();
    cx.on_window_closed(|cx| cx.quit()).detach();
    if let Err(error) = cx.open_window(options, |window, cx| cx.new(|cx| shell::Shell::new(app_state, window, cx))) {
        eprintln!("The window cannot be opened: {error:#}");
        std::process::exit(1);
    }
    cx.activate(true);
}

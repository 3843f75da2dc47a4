//! Serves one tokenizer crate over tokfuzz's JSON-lines protocol.
//!
//! Every call runs on the main thread, because crates keep their caches in thread-local storage.
#![allow(dead_code)] // No single crate uses all of the shared code.

mod backend;
mod protocol;
mod ranks;

use std::io::{self, BufRead, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use serde_json::{json, Value};

use backend::Backend;
use protocol::{Call, Failure, Reply};

const PROTOCOL: u32 = 1;

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

fn main() -> io::Result<()> {
    panic::set_hook(Box::new(|info| {
        let message = info.to_string().replace('\n', " ");
        eprintln!("{message}");
        if let Ok(mut last) = LAST_PANIC.lock() {
            *last = without_home(&message);
        }
    }));
    let mut lines = io::stdin().lock().lines();
    let Some(hello) = lines.next() else { return Ok(()) };
    let hello: Value = serde_json::from_str(&hello?)?;
    let backend = match guarded(|| Backend::load(&hello["tokenizer"])) {
        Ok(backend) => backend,
        Err(failure) => return send(failure.into()),
    };
    let version = std::env::args().nth(1);
    send(json!({"protocol": PROTOCOL, "version": version, "operations": backend.operations()}))?;
    for line in lines {
        let reply = match serde_json::from_str(&line?) {
            Ok(call) => guarded(|| backend.answer(&Call(call))),
            Err(error) => Err(Failure::Unsupported(format!("JSON that serde cannot hold: {error}"))),
        };
        send(reply.unwrap_or_else(Value::from))?;
    }
    Ok(())
}

fn guarded<T>(work: impl FnOnce() -> Reply<T>) -> Reply<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Failure::Crash(LAST_PANIC.lock().map(|last| last.clone()).unwrap_or_default()))
    })
}

/// Shortens a panic's location to `crate-1.2.3/src/lib.rs`, so that it reads the same on every machine.
fn without_home(message: &str) -> String {
    let location = message.split_once("/registry/src/").and_then(|(_, rest)| rest.split_once('/'));
    location.map_or_else(|| message.to_owned(), |(_, rest)| format!("panicked at {rest}"))
}

fn send(reply: Value) -> io::Result<()> {
    let mut line = serde_json::to_vec(&reply)?;
    line.push(b'\n');
    let mut out = io::stdout().lock();
    out.write_all(&line)?;
    out.flush()
}

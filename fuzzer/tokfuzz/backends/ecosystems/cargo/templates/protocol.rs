//! Serves one tokenizer crate over tokfuzz's JSON-lines protocol.
//!
//! Every call runs on the main thread, because crates keep their caches in thread-local storage.

use std::fmt::Display;
use std::io::{self, BufRead, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use base64::prelude::*;
use serde_json::{json, Value};

const PROTOCOL: u32 = 1;

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    Error(String),
    Crash(String),
    Unsupported(String),
}

impl<E: Display> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(format!("{error:#}"))
    }
}

impl From<Failure> for Value {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Error(message) => json!({"error": message}),
            Failure::Crash(message) => json!({"crash": message}),
            Failure::Unsupported(message) => json!({"unsupported": message}),
        }
    }
}

#[allow(dead_code)] // Some adapters refuse nothing.
pub fn refuse(reason: Option<&str>) -> Result<()> {
    reason.map_or(Ok(()), |reason| Err(Failure::Unsupported(reason.to_owned())))
}

pub fn packed(ids: &[u32]) -> Value {
    let bytes: Vec<u8> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
    json!({"packed": BASE64_STANDARD.encode(bytes)})
}

/// `load` gets the tokenizer's fields, and returns the operations on offer and a function that answers one call.
pub fn serve<Answer: Fn(&str, Value) -> Result<Value>>(
    load: impl FnOnce(&Value) -> Result<(Vec<&'static str>, Answer)>,
) -> io::Result<()> {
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
    let (operations, answer) = match catching_panics(|| load(&hello["tokenizer"])) {
        Ok(loaded) => loaded,
        Err(failure) => return send(failure.into()),
    };
    send(json!({"protocol": PROTOCOL, "version": std::env::args().nth(1), "operations": operations}))?;
    for line in lines {
        let reply = match serde_json::from_str::<Value>(&line?) {
            Ok(mut call) => catching_panics(|| answer(call["op"].take().as_str().unwrap_or_default(), call)),
            Err(error) => Err(Failure::Unsupported(format!("JSON that serde cannot hold: {error}"))),
        };
        send(reply.unwrap_or_else(Value::from))?;
    }
    Ok(())
}

fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Failure::Crash(LAST_PANIC.lock().map(|last| last.clone()).unwrap_or_default()))
    })
}

/// Shortens a panic's location to `crate-1.2.3/src/lib.rs`, so that the message is the same on every machine.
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

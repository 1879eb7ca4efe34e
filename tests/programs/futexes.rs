// One wait each for a Mutex and on both sides of an RwLock, and two threads that are only idle.
use std::sync::{Condvar, Mutex, RwLock};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::{fs, thread, time::Duration};

extern "C" {
    fn gettid() -> i32;
}

static QUEUE: Mutex<u32> = Mutex::new(0);
static TABLE: RwLock<u32> = RwLock::new(0);
static DONE: Mutex<bool> = Mutex::new(false);
static CHANGED: Condvar = Condvar::new();

/// Returns once the new thread has been asleep on a futex for a while.
fn start(work: fn()) -> thread::JoinHandle<()> {
    // Not a channel, which has a lock of its own.
    static TID: AtomicI32 = AtomicI32::new(0);
    TID.store(0, SeqCst);
    let handle = thread::spawn(move || {
        TID.store(unsafe { gettid() }, SeqCst);
        work()
    });
    let path = || format!("/proc/self/task/{}/syscall", TID.load(SeqCst));
    while !fs::read_to_string(path()).unwrap_or_default().starts_with("202 ") {
        thread::sleep(Duration::from_millis(1));
    }
    thread::sleep(Duration::from_millis(30));
    handle
}

#[inline(never)]
fn push() {
    *QUEUE.lock().unwrap() += 1;
}

fn main() {
    let guard = QUEUE.lock().unwrap();
    let waiter = start(push);
    drop(guard);
    waiter.join().unwrap();

    let guard = TABLE.write().unwrap();
    let waiter = start(|| assert_eq!(*TABLE.read().unwrap(), 0));
    drop(guard);
    waiter.join().unwrap();

    let guard = TABLE.read().unwrap();
    let waiter = start(|| *TABLE.write().unwrap() += 1);
    drop(guard);
    waiter.join().unwrap();

    // Two earlier notifications give the condition's futex the value of a contended mutex.
    if std::env::args().len() > 1 {
        CHANGED.notify_all();
        CHANGED.notify_all();
    }
    let waiter = start(|| drop(CHANGED.wait_while(DONE.lock().unwrap(), |done| !*done)));
    *DONE.lock().unwrap() = true;
    CHANGED.notify_all();
    waiter.join().unwrap();

    let waiter = start(thread::park);
    waiter.thread().unpark();
    waiter.join().unwrap();
}

// Each of the program's functions allocates through library code, a known number of times.
use std::collections::HashMap;
use std::fmt::Write;

fn keep<T>(value: T) {
    unsafe { std::ptr::read_volatile(&&value) };
}

trait Fill {
    fn fill(&self);
}

// The trait is the program's, and the type is not.
impl Fill for Vec<u8> {
    #[inline(never)]
    fn fill(&self) {
        for _ in 0..3000 {
            keep(self.clone());
        }
    }
}

#[inline(never)]
fn tables() {
    for i in 0..2000u64 {
        let mut table = HashMap::new();
        table.insert(i, i);
        keep(table);
    }
}

#[inline(never)]
fn formats() {
    for i in 0..1000u64 {
        let mut text = String::new();
        write!(&mut text, "{}", i).unwrap();
        keep(text);
    }
}

fn main() {
    vec![1u8].fill();
    tables();
    formats();
    let words = vec![String::from("word")];
    // With optimization, this is inlined into the library's start-up of a thread.
    let clones = move || {
        for _ in 0..2500 {
            keep(words.clone());
        }
    };
    std::thread::spawn(clones).join().unwrap();
}

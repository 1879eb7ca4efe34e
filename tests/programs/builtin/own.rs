//! A global allocator with free lists. With `--cfg inlined` the compiler copies it into its
//! callers, and with `--cfg system` it only counts and passes each call on.
use std::alloc::{GlobalAlloc, Layout, System};
use std::io::BufRead;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Pool {
    lists: [AtomicUsize; 32],
    calls: AtomicUsize,
}

fn class(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(16).next_power_of_two().trailing_zeros() as usize
}

// The program has one thread.
unsafe impl GlobalAlloc for Pool {
    #[cfg_attr(not(inlined), inline(never))]
    #[cfg_attr(inlined, inline(always))]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.calls.store(self.calls.load(Relaxed) + 1, Relaxed);
        if cfg!(system) {
            return System.alloc(layout);
        }
        let list = &self.lists[class(layout) % 32];
        match list.load(Relaxed) {
            0 => System.alloc(Layout::from_size_align_unchecked(1 << class(layout), layout.align())),
            block => {
                list.store(*(block as *const usize), Relaxed);
                block as *mut u8
            }
        }
    }

    #[cfg_attr(not(inlined), inline(never))]
    #[cfg_attr(inlined, inline(always))]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if cfg!(system) {
            return System.dealloc(block, layout);
        }
        let list = &self.lists[class(layout) % 32];
        *(block as *mut usize) = list.load(Relaxed);
        list.store(block as usize, Relaxed);
    }
}

#[allow(clippy::declare_interior_mutable_const)]
const ZERO: AtomicUsize = AtomicUsize::new(0);

#[cfg_attr(not(plain), global_allocator)]
#[allow(dead_code)]
static POOL: Pool = Pool { lists: [ZERO; 32], calls: ZERO };

fn keep<T>(value: T) -> T {
    unsafe { std::arch::asm!("/* {0} */", in(reg) &value) };
    value
}

#[no_mangle]
#[inline(never)]
fn work(rounds: usize) {
    for _ in 0..rounds {
        drop(keep(Box::new([1u8; 40])));
    }
    drop(keep(vec![0u8; 300]));
    let mut grown = keep(Vec::<u8>::with_capacity(10));
    grown.reserve_exact(5000);
    std::mem::forget(keep(grown));
}

fn main() {
    let rounds = std::env::args().nth(1).map_or(1000, |text| text.parse().unwrap());
    println!("{}", std::process::id());
    for _ in std::io::stdin().lock().lines() {
        work(rounds);
        println!("done");
    }
}

mod store {
    #[inline(never)]
    pub fn remember(size: usize) {
        let block = vec![1u8; size];
        unsafe { std::ptr::read_volatile(&block.as_ptr()) };
        std::mem::forget(block);
    }
}

fn main() {
    store::remember(123_456);
}

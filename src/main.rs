fn main() -> std::process::ExitCode {
    keep_freed_memory();
    callcost::command_line()
}

/// Each request of a conversation is a little larger than the last, so glibc would map fresh pages for every one.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes no pointer, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
    }
}

//! What the API adds to the text of a request. Each part has a fitted size in tokens.

macro_rules! parts {
    ($($(#[$doc:meta])* $part:ident,)*) => {
        /// Framing, hidden prompts, and content whose text cannot be read.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Part { $($(#[$doc])* $part,)* }

        impl Part {
            pub const ALL: &[Self] = &[$(Self::$part,)*];
        }
    };
}

parts! {
    Request,
    /// What Opus 4.7 adds to every request, where later models frame it more briefly.
    LongFraming,
    Message,
    /// What a response is billed beyond its blocks.
    Reply,
    Definition,
    Call,
    ParallelCall,
    Argument,
    Result,
    ParallelResult,
    ServerResult,
    Image,
    Document,
    NamedTool,
    // The hidden prompts, each on top of the model's own tool prompt.
    CodeExecution,
    FirstCodeExecution,
    Programmatic,
    WebSearch,
    WebFetch,
    Bash,
    TextEditor,
    Memory,
    Advisor,
    ToolSearch,
    Deferred,
    Thinking,
    TaskBudget,
    Compaction,
    OutputFormat,
    Citations,
    // Content that is encrypted, binary or held elsewhere.
    EncryptedByte,
    PdfPage,
    LinkedImage,
    LinkedDocument,
    RemoteTools,
}

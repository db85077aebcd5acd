//! Files of reference transcripts.

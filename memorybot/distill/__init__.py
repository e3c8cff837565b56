"""From evidence to lessons (triage, extract, consolidate), and the engines that then compare and word them."""

"""What a run says as it goes: events for its tasks, and the views that print them."""

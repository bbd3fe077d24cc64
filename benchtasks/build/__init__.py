"""Getting a runner: SDK wheels, checkouts, CMake, Buck, and the bundles they yield."""

// Several runners that stay loaded and take turns, with no word from the host.
//
//   runner --conduct SEED --member PROGRAM [--arg A] [--env N=V] [--cpu N] [--libraries PATH] ...
//
// The conductor starts each member in turn. A member stops itself when it has warmed up and after
// each of its turns, so that not even its thread pool runs, and the conductor continues the next.
// Whatever was printed before a "member" record came from that member.
#pragma once

namespace benchtasks {

// Run the members until all have ended, or one has failed.
void conduct(int argc, char** argv);

// For a member: stop until the conductor says to go on.
void await_turn();

}  // namespace benchtasks

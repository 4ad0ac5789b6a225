%% Stands in for the port mapper, so that no daemon is started: a node keeps its own port, and is told its peer's.
-module(no_epmd).
-export([start_link/0, register_node/3, port_please/2]).

start_link() -> ignore.
register_node(_Name, Port, _Family) -> persistent_term:put(own_port, Port), {ok, 1}.
port_please(_Name, _Host) -> {port, persistent_term:get(peer_port), 6}.

%% Times a gen_server on a second node. The load mirrors src/load; the protocol is in src/harness/subject.ts.
-module(dist_bench).
-behaviour(gen_server).
-export([main/0, init/1, handle_call/3, handle_cast/2]).

init(_) -> {ok, 0}.
handle_call(count, _, Seen) -> {reply, Seen, Seen};
handle_call(Message, _, Seen) -> {reply, Message, Seen}.
handle_cast(_, Seen) -> {noreply, Seen + 1}.

order(I) ->
    User = <<"user-", (integer_to_binary(I band 1023))/binary>>,
    #{id => I, user => User, price => I * 0.25, tags => [<<"red">>, <<"large">>], paid => I band 1 =:= 0}.

is_reply(#{id := Id}, #{id := Id, tags := [_, <<"large">>]}) -> true;
is_reply(Sent, Reply) -> byte_size(Sent) =:= byte_size(Reply) andalso binary:last(Sent) =:= binary:last(Reply).

micros() -> erlang:monotonic_time(nanosecond) / 1000.

ask(Server, Message) -> true = is_reply(Message, gen_server:call(Server, Message, infinity)).

%% Only every Stride-th ask reads the clock.
caller(Ask, Stride, End, N, Times) when N rem Stride =/= 0 ->
    Ask(N),
    caller(Ask, Stride, End, N + 1, Times);
caller(Ask, Stride, End, N, Times) ->
    Start = micros(),
    Ask(N),
    case micros() of
        Now when Now < End -> caller(Ask, Stride, End, N + 1, [Now - Start | Times]);
        Now -> {N + 1, [Now - Start | Times]}
    end.

asks(Server, Window, Ms, Make) ->
    Start = micros(),
    Self = self(),
    Ask = fun(N) -> ask(Server, Make(N)) end,
    Run = fun() -> Self ! {done, caller(Ask, (Window div 16) bor 1, Start + Ms * 1000, 0, [])} end,
    Callers = [spawn_link(Run) || _ <- lists:seq(1, Window)],
    {Counts, Times} = lists:unzip([receive {done, Result} -> Result end || _ <- Callers]),
    Rate = lists:sum(Counts) * 1.0e6 / (micros() - Start),
    Sorted = lists:sort(lists:append(Times)),
    At = fun(Fraction) -> lists:nth(trunc(length(Sorted) * Fraction) + 1, Sorted) end,
    io_lib:format("{\"rate\":~f,\"p50\":~f,\"p99\":~f}", [Rate, At(0.5), At(0.99)]).

sends(Server, Ms) ->
    Before = gen_server:call(Server, count),
    Start = micros(),
    Sent = bursts(Server, Before, Start + Ms * 1000, 0),
    io_lib:format("{\"rate\":~f}", [Sent * 1.0e6 / (micros() - Start)]).

bursts(Server, Before, End, N) ->
    Sent = N + 10000,
    [gen_server:cast(Server, order(I)) || I <- lists:seq(N, Sent - 1)],
    Sent = gen_server:call(Server, count) - Before,
    case micros() < End of
        true -> bursts(Server, Before, End, Sent);
        false -> Sent
    end.

probe(Server, "ask1", Ms) -> asks(Server, 1, Ms, fun order/1);
probe(Server, "ask256", Ms) -> asks(Server, 256, Ms, fun order/1);
probe(Server, "send", Ms) -> sends(Server, Ms);
probe(Server, "mib", Ms) -> Mib = binary:copy(<<7>>, 1 bsl 20), asks(Server, 4, Ms, fun(_) -> Mib end);
probe(_, _, _) -> "null".

serve(Server) ->
    case io:fread("", "~s ~d") of
        {ok, [Probe, Ms]} -> io:format("~s~n", [probe(Server, Probe, Ms)]), serve(Server);
        eof -> ok
    end.

main() ->
    Args = ["-pa", filename:dirname(code:which(?MODULE))],
    Options = #{name => server, host => "127.0.0.1", longnames => true, connection => standard_io, args => Args},
    {ok, Peer, Node} = peer:start_link(Options),
    persistent_term:put(peer_port, peer:call(Peer, persistent_term, get, [own_port])),
    {ok, Server} = rpc:call(Node, gen_server, start, [?MODULE, [], []]),
    serve(Server),
    peer:stop(Peer),
    halt().

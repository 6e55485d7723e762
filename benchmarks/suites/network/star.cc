// The star of star.py in ns-3. Prints the host seconds, the packets delivered and the last arrival.
// With --ip the packets are UDP datagrams that IPv4 routes. Without it there is no protocol stack,
// and the switch hands each frame straight to the bottleneck's device.

#include <chrono>
#include <cstdio>

#include "ns3/core-module.h"
#include "ns3/internet-module.h"
#include "ns3/network-module.h"
#include "ns3/point-to-point-module.h"

using namespace ns3;

constexpr uint16_t ETHERTYPE = 0x0800, PORT = 9;
constexpr uint32_t PPP_BYTES = 2, UDP_IP_BYTES = 28;

uint64_t delivered = 0;
Time last_arrival;

void Count() {
  ++delivered;
  last_arrival = Simulator::Now();
}

// Hands a leaf's link one packet just as the one before has left, which keeps its queue short.
struct Source {
  std::function<void()> send;
  Time gap;
  uint64_t left;

  void Next() {
    send();
    if (--left) Simulator::Schedule(gap, &Source::Next, this);
  }
};

NetDeviceContainer Join(Ptr<Node> a, Ptr<Node> b, uint64_t rate_bps, uint64_t latency_ns) {
  PointToPointHelper wire;
  wire.SetDeviceAttribute("DataRate", DataRateValue(DataRate(rate_bps)));
  wire.SetChannelAttribute("Delay", TimeValue(NanoSeconds(latency_ns)));
  wire.SetQueue("ns3::DropTailQueue", "MaxSize", StringValue("100000000p"));
  wire.DisableFlowControl();
  return wire.Install(a, b);
}

bool Forward(Ptr<NetDevice> out, Ptr<NetDevice>, Ptr<const Packet> packet, uint16_t,
             const Address&) {
  return out->Send(ConstCast<Packet>(packet), out->GetBroadcast(), ETHERTYPE);
}

bool ReceiveFrame(Ptr<NetDevice>, Ptr<const Packet>, uint16_t, const Address&) {
  Count();
  return true;
}

void ReceiveDatagrams(Ptr<Socket> socket) {
  while (socket->Recv()) Count();
}

int main(int argc, char* argv[]) {
  uint32_t leaves, packet_bytes;
  uint64_t packets, leaf_bps, bottleneck_bps, latency_ns, stagger_ns;
  bool ip = false;
  CommandLine options;
  options.AddValue("leaves", "", leaves);
  options.AddValue("packets", "from each leaf", packets);
  options.AddValue("packet_bytes", "with all headers", packet_bytes);
  options.AddValue("leaf_bps", "", leaf_bps);
  options.AddValue("bottleneck_bps", "", bottleneck_bps);
  options.AddValue("latency_ns", "", latency_ns);
  options.AddValue("stagger_ns", "what each further leaf adds to its latency", stagger_ns);
  options.AddValue("ip", "", ip);
  options.Parse(argc, argv);

  auto start = std::chrono::steady_clock::now();
  NodeContainer nodes(leaves + 2);
  Ptr<Node> middle = nodes.Get(leaves), hub = nodes.Get(leaves + 1);
  NetDeviceContainer bottleneck = Join(middle, hub, bottleneck_bps, latency_ns);
  Ipv4AddressHelper addresses("10.0.0.0", "255.255.255.0");
  Ipv4Address hub_address;
  if (ip) {
    // Or the switch would look for each packet's address on all of its interfaces.
    Config::SetDefault("ns3::Ipv4::WeakEsModel", BooleanValue(false));
    InternetStackHelper stack;
    stack.SetIpv6StackInstall(false);
    stack.SetRoutingHelper(Ipv4StaticRoutingHelper());
    stack.Install(nodes);
    hub_address = addresses.Assign(bottleneck).GetAddress(1);
    Ptr<Socket> sink = Socket::CreateSocket(hub, UdpSocketFactory::GetTypeId());
    sink->Bind(InetSocketAddress(hub_address, PORT));
    sink->SetRecvCallback(MakeCallback(&ReceiveDatagrams));
  } else {
    bottleneck.Get(1)->SetReceiveCallback(MakeCallback(&ReceiveFrame));
  }

  std::vector<Source> sources(leaves);
  for (uint32_t leaf = 0; leaf < leaves; ++leaf) {
    Ptr<Node> node = nodes.Get(leaf);
    NetDeviceContainer ends = Join(node, middle, leaf_bps, latency_ns + leaf * stagger_ns);
    Source& source = sources[leaf];
    if (ip) {
      addresses.NewNetwork();
      Ipv4Address gateway = addresses.Assign(ends).GetAddress(1);
      auto routing = Ipv4StaticRoutingHelper().GetStaticRouting(node->GetObject<Ipv4>());
      routing->SetDefaultRoute(gateway, 1);
      Ptr<Socket> socket = Socket::CreateSocket(node, UdpSocketFactory::GetTypeId());
      socket->Connect(InetSocketAddress(hub_address, PORT));
      source.send = [=] { socket->Send(Create<Packet>(packet_bytes - PPP_BYTES - UDP_IP_BYTES)); };
    } else {
      Ptr<NetDevice> device = ends.Get(0);
      ends.Get(1)->SetReceiveCallback(MakeBoundCallback(&Forward, bottleneck.Get(0)));
      source.send = [=] {
        device->Send(Create<Packet>(packet_bytes - PPP_BYTES), device->GetBroadcast(), ETHERTYPE);
      };
    }
    source.gap = DataRate(leaf_bps).CalculateBytesTxTime(packet_bytes);
    source.left = packets;
    Simulator::ScheduleWithContext(node->GetId(), Time(0), &Source::Next, &source);
  }
  Simulator::Run();
  std::chrono::duration<double> host = std::chrono::steady_clock::now() - start;
  std::printf("%.6f %lu %.9f\n", host.count(), delivered, last_arrival.GetSeconds());
  Simulator::Destroy();
}

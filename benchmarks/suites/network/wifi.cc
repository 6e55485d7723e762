// Stations with full queues around one access point, in ns-3. Prints the CPU seconds, the payload
// bytes delivered and the seconds in which they were counted, which follow half a second's warm-up.
//
// 5 GHz, one stream, best effort, a guard interval of 0.8 us and no A-MSDU. With --radius=0 all
// frames arrive at -30 dBm. Otherwise the stations stand evenly on a circle, or on a ray with
// --ray, and the loss is ns-3's log-distance default: 46.6777 dB + 30 log10(d).

#include <cstdio>
#include <ctime>

#include "ns3/applications-module.h"
#include "ns3/core-module.h"
#include "ns3/internet-module.h"
#include "ns3/mobility-module.h"
#include "ns3/traffic-control-module.h"
#include "ns3/wifi-module.h"

using namespace ns3;

constexpr uint16_t PORT = 9;
constexpr uint32_t BUFFER_BYTES = 4 << 20;
constexpr double START_S = 0.5, COUNT_FROM_S = 1;

uint64_t delivered = 0;

void Count(Ptr<const Packet> packet, const Address&) {
  if (Simulator::Now() >= Seconds(COUNT_FROM_S)) delivered += packet->GetSize();
}

int main(int argc, char* argv[]) {
  std::string standard = "802.11ax", transport = "datagram";
  int mcs = 7;
  uint32_t width_mhz = 20, stations = 1, payload_bytes = 1472;
  double seconds = 2, radius_m = 0, min_rto_s = 0.2;
  bool down = false, rts = false, ray = false;
  CommandLine options;
  options.AddValue("standard", "802.11a or 802.11ax", standard);
  options.AddValue("mcs", "for 802.11a in Mbit/s; -1 adapts", mcs);
  options.AddValue("width_mhz", "", width_mhz);
  options.AddValue("stations", "", stations);
  options.AddValue("transport", "datagram or tcp", transport);
  options.AddValue("payload_bytes", "", payload_bytes);
  options.AddValue("down", "the access point sends", down);
  options.AddValue("rts", "", rts);
  options.AddValue("radius_m", "", radius_m);
  options.AddValue("ray", "station k stands at k times the radius", ray);
  options.AddValue("min_rto_s", "TCP's shortest timeout", min_rto_s);
  options.AddValue("seconds", "", seconds);
  options.Parse(argc, argv);
  bool ax = standard == "802.11ax", tcp = transport == "tcp";

  Config::SetDefault("ns3::WifiMacQueue::MaxDelay", TimeValue(Seconds(1000)));
  // netsim has a queue of 1,000 packets for each receiver, and ns-3 one for all of them.
  uint32_t queue = 1000 * (down ? stations : 1);
  Config::SetDefault("ns3::WifiMacQueue::MaxSize", QueueSizeValue(QueueSize(PACKETS, queue)));
  Config::SetDefault("ns3::WifiRemoteStationManager::RtsCtsThreshold", UintegerValue(rts ? 0 : 65535));
  Config::SetDefault("ns3::TcpL4Protocol::SocketType", StringValue("ns3::TcpCubic"));
  Config::SetDefault("ns3::TcpSocket::SegmentSize", UintegerValue(payload_bytes));
  Config::SetDefault("ns3::TcpSocket::SndBufSize", UintegerValue(BUFFER_BYTES));
  Config::SetDefault("ns3::TcpSocket::RcvBufSize", UintegerValue(BUFFER_BYTES));
  Config::SetDefault("ns3::TcpSocketBase::MinRto", TimeValue(Seconds(min_rto_s)));

  NodeContainer ap(1), clients(stations), all(ap, clients);
  YansWifiChannelHelper channel;
  channel.SetPropagationDelay("ns3::ConstantSpeedPropagationDelayModel");
  if (radius_m > 0) {
    channel.AddPropagationLoss("ns3::LogDistancePropagationLossModel");
  } else {
    channel.AddPropagationLoss("ns3::FixedRssLossModel", "Rss", DoubleValue(-30));
  }
  YansWifiPhyHelper phy;
  phy.SetChannel(channel.Create());
  phy.Set("ChannelSettings", StringValue("{0, " + std::to_string(width_mhz) + ", BAND_5GHZ, 0}"));
  WifiHelper wifi;
  wifi.SetStandard(ax ? WIFI_STANDARD_80211ax : WIFI_STANDARD_80211a);
  if (mcs < 0) {
    wifi.SetRemoteStationManager("ns3::IdealWifiManager");
  } else {
    std::string number = std::to_string(mcs);
    int basic = ax ? (mcs >= 3 ? 24 : mcs >= 1 ? 12 : 6) : (mcs >= 24 ? 24 : mcs >= 12 ? 12 : 6);
    wifi.SetRemoteStationManager(
        "ns3::ConstantRateWifiManager", "DataMode",
        StringValue(ax ? "HeMcs" + number : "OfdmRate" + number + "Mbps"), "ControlMode",
        StringValue("OfdmRate" + std::to_string(basic) + "Mbps"));
  }
  if (ax) wifi.ConfigHeOptions("GuardInterval", TimeValue(NanoSeconds(800)));
  WifiMacHelper mac;
  mac.SetType("ns3::ApWifiMac");
  NetDeviceContainer devices = wifi.Install(phy, mac, ap);
  for (uint32_t at = 0; at < stations; ++at) {
    // Fifty stations of 802.11ax that all ask to associate at once take seconds to get through.
    mac.SetType("ns3::StaWifiMac", "MaxMissedBeacons", UintegerValue(1000000), "WaitBeaconTimeout",
                TimeValue(MilliSeconds(120 + 2 * at)));
    devices.Add(wifi.Install(phy, mac, clients.Get(at)));
  }

  auto places = CreateObject<ListPositionAllocator>();
  places->Add(Vector(0, 0, 0));
  for (uint32_t at = 0; at < stations; ++at) {
    double angle = ray ? 0 : 2 * M_PI * at / stations;
    double distance_m = (radius_m > 0 ? radius_m : 3) * (ray ? at + 1 : 1);
    places->Add(Vector(distance_m * cos(angle), distance_m * sin(angle), 0));
  }
  MobilityHelper mobility;
  mobility.SetPositionAllocator(places);
  mobility.Install(all);
  InternetStackHelper().Install(all);
  auto addresses = Ipv4AddressHelper("10.0.0.0", "255.255.0.0").Assign(devices);
  TrafficControlHelper().Uninstall(devices);
  NeighborCacheHelper().PopulateNeighborCache();

  std::string factory = tcp ? "ns3::TcpSocketFactory" : "ns3::UdpSocketFactory";
  auto sinks = PacketSinkHelper(factory, InetSocketAddress(Ipv4Address::GetAny(), PORT)).Install(all);
  for (uint32_t at = 0; at <= stations; ++at) {
    sinks.Get(at)->TraceConnectWithoutContext("Rx", MakeCallback(&Count));
  }
  // More than the channel could carry, shared among the stations.
  double rate_bps = mcs < 0 ? (ax ? 8e6 * width_mhz : 54e6)
                            : ax ? (mcs + 1) * 0.65e6 * width_mhz : mcs * 1e6;
  double gap_s = 8.0 * (payload_bytes + 60) * stations / (1.5 * rate_bps);
  for (uint32_t at = 1; at <= stations; ++at) {
    // An early packet each way sets up block acknowledgements while the channel is free.
    for (auto [from, to] : {std::pair{at, 0u}, std::pair{0u, at}}) {
      auto socket = Socket::CreateSocket(all.Get(from), UdpSocketFactory::GetTypeId());
      socket->Connect(InetSocketAddress(addresses.GetAddress(to), PORT + 1));
      Simulator::Schedule(Seconds(0.3 + 0.003 * at + 0.0015 * (to > 0)),
                          [socket] { socket->Send(Create<Packet>(8)); });
    }
    InetSocketAddress sink(addresses.GetAddress(down ? at : 0), PORT);
    Ptr<Node> sender = all.Get(down ? 0 : at);
    ApplicationContainer source;
    if (tcp) {
      BulkSendHelper bulk(factory, sink);
      bulk.SetAttribute("SendSize", UintegerValue(10 * payload_bytes));
      source = bulk.Install(sender);
    } else {
      OnOffHelper steady(factory, sink);
      steady.SetConstantRate(DataRate(uint64_t(8 * payload_bytes / gap_s)), payload_bytes);
      source = steady.Install(sender);
    }
    source.Start(Seconds(START_S + gap_s * at / stations));
  }
  Simulator::Schedule(Seconds(START_S), [&] {
    for (uint32_t at = 1; at <= stations; ++at) {
      auto station = DynamicCast<StaWifiMac>(DynamicCast<WifiNetDevice>(devices.Get(at))->GetMac());
      NS_ABORT_MSG_UNLESS(station->IsAssociated(), "station " << at << " has not associated");
    }
  });
  std::clock_t start;
  Simulator::Schedule(Seconds(COUNT_FROM_S), [&start] { start = std::clock(); });
  Simulator::Stop(Seconds(COUNT_FROM_S + seconds));
  Simulator::Run();
  std::printf("%.6f %lu %g\n", double(std::clock() - start) / CLOCKS_PER_SEC, delivered, seconds);
  std::fflush(stdout);
  std::_Exit(0);
}

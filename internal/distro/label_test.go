package distro

import "testing"

func TestIdentify(t *testing.T) {
	for signs, want := range map[Signs]string{
		{Release: "5.14.0-427.13.1.el9_4.x86_64"}: "el-9",
		{Release: "5.14.0-427.13.1.el9_4.x86_64", Banner: "Linux version 5.14.0-427.13.1.el9_4.x86_64 (mockbuild@build.rockylinux.org) (gcc (GCC) 11.4.1 (Red Hat 11.4.1-3)) #1 SMP"}: "rocky-9",
		{Release: "5.15.0-205.149.5.1.el8uek.x86_64"}:   "oracle-8",
		{Release: "6.1.79-99.164.amzn2023.aarch64"}:     "amazon-2023",
		{Release: "6.17.1-300.fc43.x86_64"}:             "fedora-43",
		{Release: "6.4.0-150600.23.25-default"}:         "suse-15.6",
		{Release: "6.1.0-50-rt-arm64"}:                  "debian-12",
		{Release: "6.1.0-0.deb11.21-amd64"}:             "debian-11",
		{Release: "6.12.107+deb13-cloud-amd64"}:         "debian-13",
		{Release: "6.5.0-5-amd64"}:                      "debian",
		{Release: "6.8.0-1015-aws"}:                     "ubuntu",
		{Release: "5.4.0-91-generic", Version: "18.04"}: "ubuntu-18.04",
		{Release: "5.15.0-92-generic", Banner: "(gcc (Ubuntu 9.4.0-1ubuntu1~20.04.2) 9.4.0) #102~20.04.1-Ubuntu SMP"}: "ubuntu-20.04",
		{Release: "5.15.0-92-generic", Banner: "(gcc (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0) #102-Ubuntu SMP"}:         "ubuntu-22.04",
		{Release: "6.9.1", Banner: "(gcc (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0) #1 SMP"}:                              "",
		{Release: "4.18.0-305.el8.x86_64", Family: "centos", Version: "8"}:                                            "centos-8",
		{Release: "4.14.336-257.amzn2.x86_64", Family: "amzn", Version: "2"}:                                          "amazon-2",
		{Release: "5.4.0-91-generic", Family: "ubuntu", Version: "jammy"}:                                             "ubuntu-22.04",
		{Release: "6.9.1", Family: "home", Version: "me"}:                                                             "",
	} {
		if got := Identify(signs); got != want {
			t.Errorf("%+v: got %q, want %q", signs, got, want)
		}
	}
}

func TestSelects(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"RHEL9", "rocky-9"}: true, {"rhel-9", "el-9"}: true, {"rhel-9", "alma-8"}: false, {"rocky-9", "el-9"}: false, {"rhel", "ubuntu"}: false,
		{"ubuntu", "ubuntu-22.04"}: true, {"noble", "ubuntu-24.04"}: true, {"ubuntu-22.04", "ubuntu"}: false, {"al2023", "amazon-2023"}: true,
		{"centos-stream", "centos-stream-9"}: true, {"centos-stream-9", "centos-9"}: false, {"opensuse-tumbleweed", "opensuse-tumbleweed"}: true,
	} {
		if wanted, ok := Parse(pair[0]); !ok || Selects(wanted, pair[1]) != want {
			t.Errorf("%s, read as %q, selects %s: want %v", pair[0], wanted, pair[1], want)
		}
	}
	for _, d := range All() {
		if label, ok := Parse(d.Name); !ok || label != d.Name || !Selects(Family(label), label) {
			t.Errorf("%s is read as %q", d.Name, label)
		}
	}
	if Better("el-9", "rocky-9") != "rocky-9" || Better("ubuntu-22.04", "ubuntu") != "ubuntu-22.04" || Better("", "ubuntu") != "ubuntu" {
		t.Error("a label that says less was preferred")
	}
}

# Sourced by run.sh. It writes each service's settings into etc/.

database=mysql+pymysql://root@127.0.0.1:$mariadb_port
queue=rabbit://guest:guest@127.0.0.1:$amqp_port/
as_admin="auth_type = password
auth_url = $keystone
username = admin
password = admin
project_name = admin
user_domain_id = default
project_domain_id = default
region_name = RegionOne"
common="[keystone_authtoken]
$as_admin
www_authenticate_uri = $keystone
interface = public
[oslo_concurrency]
lock_path = $run/tmp"

echo "listeners.tcp.1 = 127.0.0.1:$amqp_port" >etc/rabbitmq.conf
echo '[].' >etc/rabbitmq-plugins

cat >etc/keystone.conf <<END
[DEFAULT]
use_stderr = true
[database]
connection = $database/keystone
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = $run/fernet
[fernet_receipts]
key_repository = $run/fernet
[credential]
key_repository = $run/fernet
END

cat >etc/placement.conf <<END
[placement_database]
connection = $database/placement
sync_on_startup = true
$common
END

cat >etc/glance.conf <<END
[DEFAULT]
bind_host = 127.0.0.1
bind_port = $glance_port
workers = 0
enabled_backends = files:file
[database]
connection = $database/glance
[glance_store]
default_backend = files
[files]
filesystem_store_datadir = $run/images
[os_glance_staging_store]
filesystem_store_datadir = $run/tmp/staging
[os_glance_tasks_store]
filesystem_store_datadir = $run/tmp/tasks
[paste_deploy]
flavor = keystone
config_file = $root/usr/share/glance-common/glance-api-paste.ini
$common
END

cat >etc/neutron.conf <<END
[DEFAULT]
bind_host = 127.0.0.1
bind_port = $neutron_port
api_workers = 1
rpc_workers = 0
rpc_state_report_workers = 0
core_plugin = ml2
service_plugins =
transport_url = $queue
state_path = $run/tmp
api_paste_config = $root/usr/share/neutron-common/api-paste.ini
dhcp_agent_notification = false
notify_nova_on_port_status_changes = false
notify_nova_on_port_data_changes = false
[database]
connection = $database/neutron
[ml2]
type_drivers = local
tenant_network_types = local
mechanism_drivers = unwired
extension_drivers = port_security
$common
END

cat >etc/nova.conf <<END
[DEFAULT]
host = fake
my_ip = 127.0.0.1
state_path = $run/nova
transport_url = $queue
compute_driver = fake.FakeDriver
enabled_apis = osapi_compute
osapi_compute_listen = 127.0.0.1
osapi_compute_listen_port = $nova_port
osapi_compute_workers = 1
vif_plugging_is_fatal = false
vif_plugging_timeout = 0
[api]
# A few servers are then enough for a listing of several pages.
max_limit = 2
[wsgi]
api_paste_config = $root/usr/share/nova-common/api-paste.ini
[api_database]
connection = $database/nova_api
[database]
connection = $database/nova
[conductor]
workers = 1
[scheduler]
workers = 1
[vnc]
enabled = false
[notifications]
notification_format = unversioned
[oslo_messaging_notifications]
driver = noop
[placement]
$as_admin
[neutron]
$as_admin
$common
END
